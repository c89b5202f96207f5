package blobs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ambassy/ambassy/acpbridge/internal/workspace/saved"
)

func noMetadata(name string) string {
	return map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}[name]
}

// fakeS3 serves the bucket "blobs" to the key "KEY". It lists one object a page.
func fakeS3(t *testing.T) (endpoint string) {
	var mu sync.Mutex
	objects := map[string][]byte{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		refuse := func(status int, code string) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%[1]s</Message></Error>", code)
		}
		key, inBucket := strings.CutPrefix(r.URL.Path, "/blobs/")
		switch query := r.URL.Query(); {
		case !strings.Contains(r.Header.Get("Authorization"), "Credential=KEY/"):
			refuse(http.StatusForbidden, "AccessDenied")
		case !inBucket:
			refuse(http.StatusNotFound, "NoSuchBucket")
		case r.Method == http.MethodPut:
			objects[key], _ = io.ReadAll(r.Body)
		case r.Method == http.MethodDelete:
			delete(objects, key)
			w.WriteHeader(http.StatusNoContent)
		case key == "":
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range slices.Sorted(maps.Keys(objects)) {
				if strings.HasPrefix(key, query.Get("prefix")) && key > query.Get("continuation-token") {
					fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken><Contents><Key>%[1]s</Key></Contents>", key)
					break
				}
			}
			fmt.Fprint(w, "</ListBucketResult>")
		case objects[key] == nil:
			refuse(http.StatusNotFound, "NoSuchKey")
		default:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = w.Write(objects[key])
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// With AMBASSY_TEST_BLOB_URL it also tries a real server.
func TestEachKindOfStoreKeepsBlobs(t *testing.T) {
	locations := []string{t.TempDir() + "/not yet/", " file://" + t.TempDir() + "/a%20b", "S3://KEY:a%2Fb@blobs/some/prefix/?region=here&endpoint=" + fakeS3(t)}
	for _, location := range append(locations, strings.Fields(os.Getenv("AMBASSY_TEST_BLOB_URL"))...) {
		ctx := t.Context()
		bucket, err := Open(location, noMetadata)
		if err != nil {
			t.Fatal(err)
		}
		large := []byte(strings.Repeat("0123456789", 900_000))
		if err := errors.Join(saved.Check(ctx, bucket), bucket.Put(ctx, "ws", "a", large), bucket.Put(ctx, "ws", "b", []byte("b")), bucket.Put(ctx, "ws", "c", []byte("c")),
			bucket.Put(ctx, "ws2", "d", []byte("d")), bucket.Delete(ctx, "ws", "c"), bucket.Delete(ctx, "ws", "c")); err != nil {
			t.Fatalf("%s: %v", location, err)
		}
		if content, err := bucket.Get(ctx, "ws", "a"); !slices.Equal(content, large) {
			t.Errorf("%s: got %d bytes: %v", location, len(content), err)
		}
		if _, err := bucket.Get(ctx, "ws", "c"); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: a deleted blob gives %v", location, err)
		}
		for in, want := range map[string][]string{"ws": {"a", "b"}, "none": nil} {
			if names, err := bucket.List(ctx, in); err != nil || !slices.Equal(names, want) {
				t.Errorf("%s: %s has %q: %v", location, in, names, err)
			}
		}
	}
}

func TestAFaultNamesItsCauseAndNoSecretOrPlace(t *testing.T) {
	endpoint, file := "?region=here&endpoint="+fakeS3(t), t.TempDir()+"/hidden"
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for location, want := range map[string]string{
		"hidden/blobs":                            "full path",
		"gs://hidden":                             "s3://bucket",
		"s3://KEY:hidden/x@blobs":                 "%2F",
		"s3://KEY:hidden@blobs?regoin=here":       "regoin",
		"s3://KEY:hidden@blobs?endpoint=host:900": "https://",
		"s3://blobs" + endpoint:                   "no keys",
		"s3://OTHER:hidden@blobs" + endpoint:      "AccessDenied",
		"s3://KEY:hidden@none" + endpoint:         "NoSuchBucket",
		file:                                      "not a directory",
	} {
		bucket, err := Open(location, noMetadata)
		if err == nil {
			err = saved.Check(t.Context(), bucket)
		}
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hidden") {
			t.Errorf("%s: %s, want %q", location, text, want)
		}
	}
}
