package tui

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/charmbracelet/x/ansi"

	"example.com/kubectl-seldon/pkg/wait"
)

func TestRunEnds(t *testing.T) {
	closeChannel := func(updates chan wait.Update, _ context.CancelFunc) { close(updates) }
	for name, test := range map[string]struct {
		keys string
		act  func(chan wait.Update, context.CancelFunc)
		want error
	}{
		"when the channel is closed": {act: closeChannel},
		"when the context ends":      {act: func(_ chan wait.Update, cancel context.CancelFunc) { cancel() }, want: context.Canceled},
		"when a cancelled sender closes the channel": {
			act: func(updates chan wait.Update, cancel context.CancelFunc) { cancel(); close(updates) }, want: context.Canceled,
		},
		"on q":      {keys: "q", want: ErrQuit},
		"on ctrl-c": {keys: "\x03", want: ErrQuit},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			updates := make(chan wait.Update)
			if test.act != nil {
				test.act(updates, cancel)
			}
			var out bytes.Buffer
			if err := Run(ctx, updates, Options{In: strings.NewReader(test.keys), Out: &out}); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			got := out.String()
			restored := ansi.ResetModeAltScreenSaveCursor + ansi.ShowCursor + ansi.ResetModeBracketedPaste
			if !strings.Contains(got, ansi.SetModeAltScreenSaveCursor) || !strings.HasSuffix(got, restored) {
				t.Errorf("the alternate screen was not entered and left: %q", got)
			}
		})
	}
}

// stopped is a terminal after Ctrl-S.
type stopped struct{ resumed <-chan struct{} }

func (s stopped) Write(p []byte) (int, error) {
	<-s.resumed
	return len(p), nil
}

func TestAStoppedTerminalDoesNotHoldUpTheSender(t *testing.T) {
	updates, resumed := make(chan wait.Update), make(chan struct{})
	go func() {
		for i := range 10000 {
			updates <- wait.Update{Name: fmt.Sprint(i % 200)}
		}
		close(updates)
		close(resumed)
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := Run(ctx, updates, Options{In: io.MultiReader(), Out: stopped{resumed}}); err != nil {
		t.Fatal(err)
	}
}

func TestABurstIsShownInOneRedraw(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var (
			b         = newBoard()
			redraws   []int
			publisher sync.WaitGroup
		)
		publisher.Go(func() { b.publish(ctx, redrawInterval, func(all []*rollout) { redraws = append(redraws, len(all)) }) })
		for i := range 200 {
			b.record(wait.Update{Name: fmt.Sprint(i)})
			synctest.Wait()
		}
		publisher.Wait()
		if got := fmt.Sprint(redraws); got != "[1 200]" {
			t.Errorf("redrawn with %s rollouts, want the first at once, then all, then no more", got)
		}
	})
}
