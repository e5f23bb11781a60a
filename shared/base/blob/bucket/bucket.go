// Package bucket keeps a deployment's immutable content in S3: its blobs and its audit log.
package bucket

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/slipway-dev/slipway/shared/base/blob"
	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Store is the blob.Store that keeps content as kind/digest.
type Store struct{ objects *Archive }

// New returns the store in the bucket of that name. It makes no call.
func New(config aws.Config, name string) *Store {
	return &Store{&Archive{client: s3.NewFromConfig(config), bucket: name}}
}

// Put implements blob.Store.
func (s *Store) Put(ctx context.Context, kind string, content []byte) (string, error) {
	digest := blob.Digest(content)
	path, err := blob.Path(kind, digest)
	if err != nil {
		return "", err
	}
	return digest, s.objects.Add(ctx, path, content)
}

// Get implements blob.Store.
func (s *Store) Get(ctx context.Context, kind, digest string) ([]byte, error) {
	path, err := blob.Path(kind, digest)
	if err != nil {
		return nil, err
	}
	content, err := s.objects.Get(ctx, path)
	// S3 admits that content is missing only to a caller with s3:ListBucket.
	if fault.HasCode(err, "NoSuchKey") {
		return nil, blob.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	return blob.Verify(s.objects.url(path), digest, content)
}

// Archive is a folder whose objects are written once, so a versioned bucket holds one version of each.
type Archive struct {
	client         *s3.Client
	bucket, prefix string
	contentType    *string
}

// NewArchive returns an archive of JSON documents in the bucket of that name. It makes no call.
func NewArchive(config aws.Config, name, folder string) *Archive {
	return &Archive{client: s3.NewFromConfig(config), bucket: name, prefix: folder + "/", contentType: new("application/json")}
}

// Add does nothing if the key exists. The audit log's policies refuse a write without that condition.
func (a *Archive) Add(ctx context.Context, key string, body []byte) error {
	_, err := a.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &a.bucket, Key: new(a.prefix + key), Body: bytes.NewReader(body), ContentType: a.contentType, IfNoneMatch: new("*"),
	})
	switch {
	case err == nil, fault.HasCode(err, "PreconditionFailed"):
		return nil
	case fault.HasCode(err, "ConditionalRequestConflict"):
		return fault.Transient("WriteConflict", "writing %s: %w", a.url(key), err)
	}
	return fmt.Errorf("writing %s: %w", a.url(key), err)
}

// Keys lists, in order, at most limit keys that start with prefix and sort after prefix+after.
func (a *Archive) Keys(ctx context.Context, prefix, after string, limit int) (keys []string, err error) {
	// S3 may answer with fewer keys than it was asked for, although it has more.
	pages := s3.NewListObjectsV2Paginator(a.client, &s3.ListObjectsV2Input{
		Bucket: &a.bucket, Prefix: new(a.prefix + prefix), StartAfter: new(a.prefix + prefix + after), MaxKeys: new(int32(limit)),
	})
	for len(keys) < limit && pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", a.url(prefix), err)
		}
		for _, object := range page.Contents {
			keys = append(keys, strings.TrimPrefix(aws.ToString(object.Key), a.prefix))
		}
	}
	return keys[:min(len(keys), limit)], nil
}

// Get returns an object's content.
func (a *Archive) Get(ctx context.Context, key string) ([]byte, error) {
	object, err := a.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &a.bucket, Key: new(a.prefix + key)}, func(options *s3.Options) {
		options.DisableLogOutputChecksumValidationSkipped = true
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", a.url(key), err)
	}
	defer object.Body.Close()
	body, err := io.ReadAll(object.Body)
	if err != nil {
		return nil, fault.Transient("BrokenDownload", "reading %s: %w", a.url(key), err)
	}
	return body, nil
}

func (a *Archive) url(key string) string { return "s3://" + a.bucket + "/" + a.prefix + key }
