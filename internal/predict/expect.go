package predict

import (
	"fmt"
	"maps"
)

// expectation returns what an answer must contain, in the same form as that answer, or nil.
func (c Check) expectation(p *protocol, answer object) (object, error) {
	if len(c.Expect) == 0 {
		return nil, nil
	}
	want, err := parseObject(c.Expect)
	if err != nil {
		return nil, err
	}
	if err := unpackTFTensor(want, field(answer, "data", "tftensor", "dtype")); err != nil {
		return nil, err
	}
	// A saved answer has incidentals. A file with no prediction in it is there to check those very fields.
	if len(p.values(want)) > 0 {
		dropIncidentals(want)
	}
	return want, nil
}

// describeMismatch describes the first place where the answer lacks something that is expected, or returns "".
func (c Check) describeMismatch(want, answer object) string {
	d := c.differ(withOutputsByName(want, answer))
	if d == nil {
		return ""
	}
	return fmt.Sprintf("%s is %s, expected %s", c.place(d), c.describe(d.got), c.describe(d.want))
}

// withOutputsByName keys the outputs of both by name, where both have named ones as in the v2 protocol.
// Their order has no meaning there, and a file may expect only some of them.
func withOutputsByName(want, got object) (object, object) {
	wantOutputs, gotOutputs := byName(want["outputs"]), byName(got["outputs"])
	if wantOutputs == nil || gotOutputs == nil {
		return want, got
	}
	want, got = maps.Clone(want), maps.Clone(got)
	want["outputs"], got["outputs"] = wantOutputs, gotOutputs
	return want, got
}
