package status

import "testing"

func FuzzParseQuotaRefusal(f *testing.F) {
	f.Add("exceeded quota: compute, requested: limits.cpu=500m,pods=1, used: limits.cpu=2,pods=3, limited: limits.cpu=2,pods=3")
	f.Add("exceeded quota: q, requested: pods=1e999999999, used: ")
	f.Fuzz(func(t *testing.T, message string) {
		if name, requested := parseQuotaRefusal(message); (name == "") != (len(requested) == 0) {
			t.Errorf("%q and %v", name, requested)
		}
	})
}
