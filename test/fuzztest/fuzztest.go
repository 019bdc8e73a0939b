// Package fuzztest makes every go test a short fuzzing run that is the same each time.
package fuzztest

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Seed adds the samples to a fuzz test's corpus, with n damaged copies.
func Seed(f *testing.F, n int, samples ...[]byte) {
	for _, sample := range samples {
		f.Add(sample)
	}
	const syntax = "{}[]\",:.*&-#\n\t 0A\x00\xff"
	random := rand.New(rand.NewPCG(1, 2))
	for range n {
		data := slices.Clone(samples[random.IntN(len(samples))])
		for edits := 1 + random.IntN(3); edits > 0 && len(data) > 0; edits-- {
			at := random.IntN(len(data))
			end := min(at+1+random.IntN(40), len(data))
			switch random.IntN(4) {
			case 0:
				data[at] = syntax[random.IntN(len(syntax))]
			case 1:
				data[at] ^= 1 << random.IntN(3)
			case 2:
				data = slices.Delete(data, at, end)
			default:
				data = slices.Insert(data, random.IntN(len(data)), slices.Clone(data[at:end])...)
			}
		}
		f.Add(data)
	}
}
