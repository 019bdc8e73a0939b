package predict

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"example.com/kubectl-seldon/pkg/status"
	"example.com/kubectl-seldon/test/fuzztest"
)

func tftensor(dtype, values string, shape ...int) string {
	var dimensions []string
	for _, size := range shape {
		dimensions = append(dimensions, fmt.Sprintf(`{"size": "%d"}`, size))
	}
	return fmt.Sprintf(`{"data": {"tftensor": {"dtype": %q, "tensorShape": {"dim": [%s]}, %s}}}`, dtype, strings.Join(dimensions, ", "), values)
}

func packed[T any](values ...T) string {
	raw, _ := binary.Append(nil, binary.LittleEndian, values)
	return fmt.Sprintf(`"tensorContent": %q`, base64.StdEncoding.EncodeToString(raw))
}

func TestTFTensorIsJudgedByItsNumbers(t *testing.T) {
	const good, failed, wrong = status.PredictionGood, status.PredictionFailed, status.PredictionWrong
	usual := tftensor("DT_FLOAT", packed[float32](0.1, 0.9), 1, 2)
	for _, c := range []struct {
		answer, expect string
		outcome        status.PredictionOutcome
		text           string
	}{
		{tftensor("DT_FLOAT", packed(1, float32(math.NaN())), 2), "", failed, "NaN"},
		{tftensor("DT_DOUBLE", packed(1, math.Inf(-1)), 2), "", failed, "NaN"},
		{tftensor("DT_HALF", packed[uint16](0x3c00, 0x7e00), 2), "", failed, "NaN"},
		{tftensor("DT_HALF", `"halfVal": [32256]`, 1), "", failed, "NaN"},
		{tftensor("DT_BFLOAT16", packed[uint16](0x7f80), 1), "", failed, "NaN"},
		{tftensor("DT_FLOAT", `"floatVal": ["NaN"]`, 1), "", failed, "NaN"},
		{tftensor("DT_FLOAT", packed[float32](1, 2), 3), "", failed, "does not fit"},
		{tftensor("DT_FLOAT", `"tensorContent": "!"`, 1), "", failed, "does not fit"},
		{tftensor("DT_INT32", packed[int32](-1, 0x7fc00000), 2), tftensor("DT_INT32", `"intVal": [-1, 2143289344]`, 2), good, ""},
		{tftensor("DT_INT64", packed[int64](7, 7), 2), tftensor("DT_INT64", `"int64_val": ["7"]`, 2), good, ""},
		{tftensor("DT_FLOAT", packed[float32](0.100001, 0.9), 1, 2), usual, good, ""},
		{usual, `{"data": {"tftensor": {` + packed[float32](0.1, 0.9) + `}}}`, good, ""},
		{usual, `{"data": {"tftensor": {"floatVal": [0.1, 0.9]}}}`, good, ""},
		{tftensor("DT_FLOAT", packed[float32](0.1, 0.8), 1, 2), usual, wrong, "data.tftensor.values[1] is 0.8, expected 0.9"},
		{tftensor("DT_FLOAT", packed[float32](0.1, 0.9), 2, 1), usual, wrong, "data.tftensor.shape[0] is 2, expected 1"},
	} {
		got := judged(t, Check{Expect: []byte(c.expect), Tolerance: DefaultTolerance}, "seldon", http.StatusOK, c.answer)
		if got.Outcome != c.outcome || !strings.Contains(got.Fault+got.Detail, c.text) {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func FuzzTFTensor(f *testing.F) {
	fuzztest.Seed(f, 500,
		[]byte(tftensor("DT_FLOAT", packed[float32](0.1, 0.9), 1, 2)),
		[]byte(tftensor("DT_HALF", `"halfVal": [15360]`, 3)),
		[]byte(tftensor("DT_COMPLEX64", `"scomplexVal": [1, 2]`, 2)))
	f.Fuzz(func(t *testing.T, text []byte) {
		message, err := parseObject(text)
		if err != nil || unpackTFTensor(message, nil) != nil {
			return
		}
		values, _ := field(message, "data", "tftensor", "values").([]any)
		if len(values) > max(len(text), maxTensorValues) {
			t.Errorf("%q gave %d values", text, len(values))
		}
		if gap := distance(message, message); gap != 0 {
			t.Errorf("%q is %g from itself", text, gap)
		}
	})
}
