// Package untranslated keeps kubectl's packages from loading the translations of help texts that are never shown,
// which is a third of the program's start-up.
//
// It must be initialised before them. Go takes the packages that are ready in the order of their import paths, so that
// holds for any module path that sorts before k8s.io, such as one under github.com. Otherwise the program only starts slower.
package untranslated

import "k8s.io/kubectl/pkg/util/i18n"

func init() {
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil }) // fails only if they have been loaded already
}
