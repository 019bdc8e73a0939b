// Package quickstart tunes the program for short runs and idle waits. Most of its start-up is kubectl's packages setting themselves up.
//
// It relies on running before them: Go initialises the packages that are ready in the order of their import paths.
package quickstart

import (
	"runtime"
	"runtime/debug"

	"k8s.io/kubectl/pkg/util/i18n"
)

func init() {
	// None of kubectl's help texts is ever shown. This fails only if their translations have been loaded already.
	_ = i18n.SetLoadTranslationsFunc(func() error { return nil })

	// The work is a chain of short steps. On one thread each passes to the next without waking another, which costs more than the step.
	runtime.GOMAXPROCS(1)

	// A short command ends before its first collection, at 20 MB. After that one, the usual pace returns.
	usual := debug.SetGCPercent(500)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}
