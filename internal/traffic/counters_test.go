package traffic

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"example.com/kubectl-seldon/pkg/status"
)

// scrape returns one of a real executor, version 1.17.1.
func scrape(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.Open(filepath.Join("testdata", name+".txt.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unzipped)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func TestPredictionsAreCountedOverRESTAndGRPC(t *testing.T) {
	for name, want := range map[string][3]int{
		"seldon-fresh": {0, 0, 0}, "seldon-mixed": {12, 2, 3}, "seldon-model-down": {16, 5, 3},
		"tensorflow-mixed": {8, 3, 2}, "v2-mixed": {11, 8, 1},
	} {
		c, err := parseCounters(scrape(t, name))
		if got := [3]int{c.Total, c.ServerErrors, c.ClientErrors}; err != nil || got != want || c.Started == 0 {
			t.Errorf("%s: got %+v and %v, want %v", name, c, err, want)
		}
	}
	c, _ := parseCounters(scrape(t, "seldon-mixed"))
	if got := c.MeanLatency().Round(time.Millisecond); got != 626*time.Millisecond { // 4.382 s for 7 good answers
		t.Errorf("the mean latency is %s", got)
	}
}

func TestWhatIsNoExecutorsMetricsIsAnError(t *testing.T) {
	for _, text := range []string{"", "<html>Hello</html>\n", startMetric + " NaN\n", requestsMetric + "_count{ 1\n"} {
		if c, err := parseCounters([]byte("# TYPE " + startMetric + " gauge\n" + text)); err == nil {
			t.Errorf("%q gave %+v", text, c)
		}
	}
}

func TestRestartLosesNoCountAndInventsNone(t *testing.T) {
	before := Counters{Started: 1, Requests: status.Requests{Total: 100, ServerErrors: 50}}
	for _, c := range []struct {
		now  Counters
		want status.Requests
	}{
		{Counters{1, status.Requests{Total: 110, ServerErrors: 51}}, status.Requests{Total: 10, ServerErrors: 1}},
		{Counters{2, status.Requests{Total: 110, ServerErrors: 51}}, status.Requests{Total: 110, ServerErrors: 51}},
		{Counters{1, status.Requests{Total: 3}}, status.Requests{Total: 3}},
	} {
		if got := c.now.since(before); got != c.want {
			t.Errorf("%+v: got %+v", c.now, got)
		}
	}
}

func FuzzCounters(f *testing.F) {
	f.Add(neededLines(scrape(f, "seldon-mixed")))
	f.Add(neededLines(scrape(f, "v2-mixed")))
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseCounters(text)
		if _, unstorable := json.Marshal(c); err == nil && (unstorable != nil || c.Good() < 0 || c.ServerErrors < 0 || c.ClientErrors < 0) {
			t.Errorf("got %+v", c)
		}
	})
}
