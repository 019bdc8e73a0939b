// Package untranslated keeps kubectl's packages from loading the translations of their help texts as
// they start. None of those texts is ever shown, and loading them is half of the program's start-up.
//
// It relies on running first. Go initialises the packages that are ready in the order of their import paths.
package untranslated

import "k8s.io/kubectl/pkg/util/i18n"

func init() {
	// It fails only if they have been loaded already, which costs time and nothing else.
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil })
}
