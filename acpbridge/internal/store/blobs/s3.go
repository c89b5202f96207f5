package blobs

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type s3 struct {
	client         *minio.Client
	bucket, prefix string
}

func openS3(u *url.URL, env func(string) string) (*s3, error) {
	query := u.Query()
	for name := range query {
		if name != "endpoint" && name != "region" {
			return nil, fmt.Errorf("ACP_BLOB_URL has the parameter %.30q, and takes only endpoint and region", name)
		}
	}
	endpoint, err := url.Parse(cmp.Or(query.Get("endpoint"), env("AWS_ENDPOINT_URL_S3"), env("AWS_ENDPOINT_URL"), "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint of ACP_BLOB_URL is not an address such as https://s3.example.com:9000")
	}
	keys, err := keysFor(u, env)
	if err != nil {
		return nil, err
	}
	client, err := minio.New(endpoint.Host, &minio.Options{
		Creds: keys, Secure: endpoint.Scheme == "https", Region: cmp.Or(query.Get("region"), env("AWS_REGION")),
		MaxRetries: 1, // package saved tries again
	})
	if err != nil {
		return nil, fmt.Errorf("the endpoint of ACP_BLOB_URL: %w", err)
	}
	return &s3{client, u.Host, strings.Trim(u.Path, "/")}, nil
}

// keysFor takes those in the URL, else those in the variables, else the role of the machine or the pod.
func keysFor(u *url.URL, env func(string) string) (*credentials.Credentials, error) {
	switch secret, _ := u.User.Password(); {
	case u.User != nil:
		return credentials.NewStaticV4(u.User.Username(), secret, ""), nil
	case env("AWS_ACCESS_KEY_ID") != "":
		return credentials.NewStaticV4(env("AWS_ACCESS_KEY_ID"), env("AWS_SECRET_ACCESS_KEY"), env("AWS_SESSION_TOKEN")), nil
	case strings.EqualFold(env("AWS_EC2_METADATA_DISABLED"), "true") && env("AWS_WEB_IDENTITY_TOKEN_FILE") == "":
		return nil, errors.New("ACP_BLOB_URL has no keys; write s3://KEY:SECRET@bucket, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return credentials.NewIAM(""), nil
}

func (s *s3) Put(ctx context.Context, in, name string, content []byte) error {
	_, err := s.client.PutObject(ctx, s.bucket, path.Join(s.prefix, in, name), bytes.NewReader(content), int64(len(content)),
		minio.PutObjectOptions{SendContentMd5: true, DisableContentSha256: true, DisableMultipart: true})
	return cause(err)
}

func (s *s3) Get(ctx context.Context, in, name string) ([]byte, error) {
	body, _, _, err := minio.Core{Client: s.client}.GetObject(ctx, s.bucket, path.Join(s.prefix, in, name), minio.GetObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, cause(err)
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	return content, cause(err)
}

func (s *s3) List(ctx context.Context, in string) (names []string, err error) {
	for object := range s.client.ListObjectsIter(ctx, s.bucket, minio.ListObjectsOptions{Prefix: path.Join(s.prefix, in) + "/", Recursive: true}) {
		if object.Err != nil {
			return nil, cause(object.Err)
		}
		names = append(names, path.Base(object.Key))
	}
	return names, context.Cause(ctx) // which ends the list with no error
}

func (s *s3) Delete(ctx context.Context, in, name string) error {
	return cause(s.client.RemoveObject(ctx, s.bucket, path.Join(s.prefix, in, name), minio.RemoveObjectOptions{}))
}
