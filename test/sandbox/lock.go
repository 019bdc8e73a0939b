//go:build unix

package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"k8s.io/apimachinery/pkg/util/wait"
)

var errLocked = errors.New("locked by another process")

// tryLock makes dir and locks it. The kernel frees the lock if the process dies.
func tryLock(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = errLocked
		}
		return nil, errors.Join(fmt.Errorf("locking %s: %w", dir, err), file.Close())
	}
	return file.Close, nil
}

// lock polls, because a blocked flock cannot be cancelled.
func lock(ctx context.Context, dir string) (unlock func() error, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		var err error
		unlock, err = tryLock(dir)
		if errors.Is(err, errLocked) {
			return false, nil
		}
		return true, err
	})
	return unlock, err
}
