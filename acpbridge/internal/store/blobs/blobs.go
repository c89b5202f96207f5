// Package blobs opens the blob store that ACP_BLOB_URL names: a folder, or an S3 bucket.
package blobs

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

// errForm does not quote the value, which may hold a key.
var errForm = errors.New("ACP_BLOB_URL is neither the full path of a folder nor a URL such as file:///srv/blobs or s3://bucket/prefix?region=eu-west-1")

// Open sends no request. env is where S3's usual variables are looked for.
func Open(location string, env func(string) string) (saved.Bucket, error) {
	location = strings.TrimSpace(location)
	if rest, ok := strings.CutPrefix(location, "~/"); ok {
		home, _ := os.UserHomeDir() // without one the path stays relative, and is refused
		location = filepath.Join(home, rest)
	}
	if filepath.IsAbs(location) {
		return folder(location), nil
	}
	switch u, err := url.Parse(location); {
	case err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost") && filepath.IsAbs(u.Path):
		return folder(u.Path), nil
	case err == nil && u.Scheme == "s3" && u.Host != "" && (u.User != nil || !strings.Contains(u.Path, "@")):
		return openS3(u, env)
	case strings.Contains(location, "@"):
		return nil, errors.Join(errForm, errors.New("in a secret key, write %2F for /"))
	}
	return nil, errForm
}

// cause leaves out the paths and addresses that the layers above an error have added.
func cause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
