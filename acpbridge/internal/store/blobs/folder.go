package blobs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

// folder is a blob store on a file system that all replicas share.
type folder string

// Put needs no rename, since nothing refers to a blob before it is whole.
func (f folder) Put(ctx context.Context, in, name string, content []byte) error {
	_, err := within(ctx, func() (any, error) {
		dir := filepath.Join(string(f), in)
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			return nil, err
		}
		return nil, syncAll(filepath.Join(dir, name), dir, string(f))
	})
	return err
}

func syncAll(paths ...string) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		err = file.Sync()
		if file.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (f folder) Get(ctx context.Context, in, name string) ([]byte, error) {
	return within(ctx, func() ([]byte, error) { return os.ReadFile(filepath.Join(string(f), in, name)) })
}

func (f folder) List(ctx context.Context, in string) ([]string, error) {
	return within(ctx, func() (names []string, err error) {
		entries, err := os.ReadDir(filepath.Join(string(f), in))
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names, unlessMissing(err)
	})
}

func (f folder) Delete(ctx context.Context, in, name string) error {
	_, err := within(ctx, func() (any, error) {
		err := os.Remove(filepath.Join(string(f), in, name))
		if in != saved.CheckFolder { // in which another replica may be about to write
			_ = os.Remove(filepath.Join(string(f), in)) // unless it holds more
		}
		return nil, unlessMissing(err)
	})
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// within gives up on a network file system that does not answer. The call itself cannot be stopped.
func within[T any](ctx context.Context, call func() (T, error)) (none T, err error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, cause(err)
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
