package trace

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

// writeLimit is how long the reader of a pipe may keep the wait from going on.
const writeLimit = 2 * time.Second

// A file keeps its old content until the first write, so that a command which never gets to wait destroys nothing.
type file struct {
	*os.File
	created, written bool
}

func openFile(ctx context.Context, path string) (*file, error) {
	_, err := os.Lstat(path)
	f := &file{created: errors.Is(err, fs.ErrNotExist)}
	if _, err := os.Stat(path); err != nil {
		// Creating it in the background could leave a file behind, once the context has ended.
		f.File, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600) //nolint:gosec // the user names the file
		return f, err
	}
	opened := make(chan error, 1)
	go func() { // a FIFO does not open until it has a reader
		var err error
		f.File, err = os.OpenFile(path, os.O_WRONLY, 0) //nolint:gosec // the user names the file
		opened <- err
	}()
	select {
	case err := <-opened:
		return f, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *file) Write(data []byte) (int, error) {
	if !f.written {
		f.written = true
		if err := f.empty(); err != nil {
			return 0, err
		}
	}
	_ = f.SetWriteDeadline(time.Now().Add(writeLimit)) // a regular file has no deadlines, and needs none
	return f.File.Write(data)
}

func (f *file) empty() error {
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return err
	}
	return errors.Join(f.Chmod(0o600), f.Truncate(0))
}

func (f *file) Close() error {
	err := f.File.Close()
	if f.created && !f.written {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return err
}
