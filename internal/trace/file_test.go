//go:build unix

package trace_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"example.com/kubectl-seldon/internal/trace"
)

func TestWaitThatNeverBeginsLeavesTheFileAsItWas(t *testing.T) {
	old, absent := filepath.Join(t.TempDir(), "old"), filepath.Join(t.TempDir(), "absent")
	if err := os.WriteFile(old, []byte("an earlier trace"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{old, absent} {
		w, err := trace.Create(t.Context(), path, false)
		if err != nil || w.Close() != nil {
			t.Fatal(path, err)
		}
	}
	text, _ := os.ReadFile(old)
	if _, err := os.Stat(absent); string(text) != "an earlier trace" || err == nil {
		t.Errorf("the old file has %q, and the new one gives %v", text, err)
	}
}

func TestEndedContextLeavesNoFileBehind(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	synctest.Test(t, func(t *testing.T) { // it returns once all goroutines have
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if w, err := trace.Create(ctx, path, false); err == nil && w.Close() != nil {
			t.Error("the trace could not be closed")
		}
	})
	if _, err := os.Stat(path); err == nil {
		t.Error("an empty file is left")
	}
}

func TestFIFOWithNoReaderDoesNotOutlastTheContext(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fifo")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := trace.Create(ctx, path, false); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
