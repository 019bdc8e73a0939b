//go:build unix

package e2e

import (
	"context"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/kubectl-seldon/test/cmd/screenshot/terminal"
	"example.com/kubectl-seldon/test/tracetest"
)

// A window is a command on a terminal that answers no query.
type window struct {
	*terminal.Terminal
	*user
	cmd *exec.Cmd
}

// inWindow starts a command on a terminal of 80 by 24, which is also its input unless the user is piping.
func (u *user) inWindow(program string, args ...string) window {
	u.t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Dir = u.environment(), filepath.Dir(u.kubeconfig)
	if u.stdin != "" {
		cmd.Stdin = strings.NewReader(u.stdin)
	}
	t, err := terminal.Start(cmd, 80, 24)
	u.must(err)
	u.t.Cleanup(func() { u.must(t.Close()) })
	return window{t, u, cmd}
}

func (u *user) seldonInWindow(args ...string) window {
	u.t.Helper()
	return u.inWindow(box.Kubectl, append([]string{"seldon"}, args...)...)
}

func (w window) await(what string, holds func(terminal.Screen) bool) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	if _, err := w.Await(ctx, holds); err != nil {
		w.t.Fatalf("waiting for %s: %v", what, err)
	}
}

// shows waits until the live view has all the texts.
func (w window) shows(texts ...string) window {
	w.t.Helper()
	w.await(strings.Join(texts, " and "), func(s terminal.Screen) bool {
		return s.Alternate && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(s.String(), text) })
	})
	return w
}

func (w window) presses(keys string) window {
	w.t.Helper()
	w.must(w.Type(keys))
	return w
}

// ends checks that the terminal is left as it was found, and returns what is left on it.
func (w window) ends() result {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	code, err := w.Wait(ctx)
	w.must(err)
	changed, err := w.ModesChanged()
	w.must(err)
	screen := w.Screen()
	if changed || screen.Alternate || screen.CursorHidden {
		w.t.Errorf("modes changed: %t, alternate screen: %t, cursor hidden: %t", changed, screen.Alternate, screen.CursorHidden)
	}
	if query := terminalQuery.FindString(w.Output()); query != "" {
		w.t.Errorf("the terminal was asked %q", query)
	}
	return result{t: w.t, args: w.cmd.Args[1:], code: code, all: screen.String()}
}

// terminalQuery finds requests for a colour, the cursor's position, the device's attributes, a mode or the keyboard's protocol.
var terminalQuery = regexp.MustCompile(`\x1b(\][\d;]+\?|\[[?>]?\d*(n|c|\$p)|\[\?u)`)

// colourCode finds what sets a colour or makes text bold.
var colourCode = regexp.MustCompile(`\x1b\[[\d;:]*[1-9][\d;:]*m`)

func TestTheLiveViewIsLeftForASummary(t *testing.T) {
	for name, test := range map[string]struct {
		keys   string
		signal syscall.Signal
		code   int
	}{
		"q":       {keys: "q", code: 130},
		"Ctrl-C":  {keys: "\x03", code: 130},
		"SIGINT":  {signal: syscall.SIGINT, code: 130},
		"SIGTERM": {signal: syscall.SIGTERM, code: 143},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			w := u.seldonInWindow("apply", "--wait", "-f", u.manifest(model{tag: "sim-unready"})).shows("churn  Progressing", "0/1 ready")
			if raw, err := w.ModesChanged(); !raw {
				t.Errorf("the terminal is not in raw mode (%v)", err)
			}
			w.presses(test.keys)
			if test.signal != 0 {
				u.must(w.cmd.Process.Signal(test.signal))
			}
			w.ends().exits(test.code).says("churn Interrupted").omits("q quit")
		})
	}
}

func TestTheLiveViewShowsAnUpgradeFromStdin(t *testing.T) {
	u := newUser(t)
	u.deploy(model{tag: "sim-linger"})
	w := u.piping(model{tag: "2"}.String()).seldonInWindow("apply", "--wait", "-f", "-")
	w.shows("says Available, but 1 of 2 pods is old", "1 stale pod  why: it runs an old template", "Terminating")
	w.presses("?").shows("── Help") // the keys come from the terminal all the same
	u.kubectl("delete", "pods", "--all", "--force")
	w.ends().exits(0).says("churn Available").omits("Help")
}

func TestTheLiveViewTakesKeysAndResizes(t *testing.T) {
	u := newUser(t)
	w := u.seldonInWindow("apply", "--wait", "-f", u.manifest(model{}, model{name: "fraud", tag: "sim-unready", replicas: 3}))
	w.shows("2 SeldonDeployments", "1 Available", "▸ ")
	w.presses("\x1b[B").shows("▸ ✓ churn")
	w.presses("k\r").shows("fraud  Progressing", "0/3 ready")

	for _, size := range [][2]int{{60, 15}, {20, 5}, {120, 40}} {
		width, height := size[0], size[1]
		u.must(w.Resize(uint16(width), uint16(height)))
		w.await("a view of the new size", func(s terminal.Screen) bool {
			// The title's seconds end at the right edge, and the hints are on the last line.
			lines := strings.Split(s.String(), "\n")
			return len(lines) == height && s.Rows[0][width-1].Rune == 's' && strings.Contains(lines[height-1], "q quit")
		})
	}
	w.presses("t").shows("── Timeline", "esc back")
	w.presses("\x1b").shows("── Rollout")
	w.presses("\x1b[D").shows("2 SeldonDeployments")
	w.presses("q").ends().exits(130).says("churn Available", "fraud Interrupted")
}

func TestAReplayPlaysInTheLiveView(t *testing.T) {
	u := newUser(t).with("KUBECONFIG=/nonexistent")
	trace := tracetest.Path(t, "1.17.1/slow-recreate")
	u.seldonInWindow("replay", "--speed", "8", trace).shows("says Failed", "↯ Failed for").ends().exits(0).says("churn Available")
}

func TestTheLiveViewHonoursNoColor(t *testing.T) {
	trace := tracetest.Path(t, "1.17.1/image")
	u := newUser(t)
	for variable, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=yes": false} {
		w := u.inWindow("env", variable, plugin, "replay", "--speed", "1", trace).shows("churn  Progressing")
		if got := colourCode.MatchString(w.Output()); got != want {
			t.Errorf("with %s, colour is %t, want %t", variable, got, want)
		}
		w.presses("q").ends().exits(130)
	}
}

// A shell with job control, like timeout(1), puts the command where touching the terminal's modes would stop it.
func TestTheLiveViewRunsInTheBackground(t *testing.T) {
	trace := tracetest.Path(t, "1.17.1/image")
	w := newUser(t).inWindow("sh", "-mc", `"$0" replay --speed 4 "$1" & wait $!`, plugin, trace)
	w.shows("churn  Progressing").ends().exits(0).says("churn Available")
}

func TestASilentTerminalIsAskedNothing(t *testing.T) {
	u := newUser(t)
	u.deploy(model{})
	for _, args := range [][]string{{"version"}, {"status"}, {"status", "churn"}} {
		piped := u.seldon(args...).exits(0)
		w := u.seldonInWindow(args...)
		w.ends().exits(0).says(strings.Fields(piped.stdout)[0])
		if strings.Contains(w.Output(), "\x1b[?") {
			t.Errorf("%v changed a mode of the terminal: %q", args, w.Output())
		}
	}
}
