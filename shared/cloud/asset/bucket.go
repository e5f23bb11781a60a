// Package asset keeps what nodes and CloudFormation fetch, in the bucket that CLM uses.
package asset

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/rs/zerolog"
	"golang.org/x/sync/singleflight"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// Bucket is the bucket of one account and region. Its name can be guessed,
// so every request says who must own it.
type Bucket struct {
	name, account, region string

	s3      *s3.Client
	kms     *kms.Client
	uploads singleflight.Group
}

// Open makes no call.
func Open(config aws.Config, account, name string) *Bucket {
	return &Bucket{name: name, account: account, region: config.Region, s3: s3.NewFromConfig(config), kms: kms.NewFromConfig(config)}
}

// Exists writes nothing.
func (b *Bucket) Exists(ctx context.Context) (bool, error) {
	_, err := b.s3.HeadBucket(ctx, &s3.HeadBucketInput{Bucket: &b.name, ExpectedBucketOwner: &b.account})
	switch {
	case err == nil:
		return true, nil
	case statusOf(err) == http.StatusNotFound:
		return false, nil
	case statusOf(err) == http.StatusForbidden:
		return false, b.unusable()
	default:
		return false, fmt.Errorf("looking for bucket %s: %w", b.name, err)
	}
}

// Missing names the bucket unless it exists.
func (b *Bucket) Missing(ctx context.Context) (string, error) {
	if exists, err := b.Exists(ctx); exists || err != nil {
		return "", err
	}
	return "bucket " + b.name, nil
}

// Ensure creates the bucket if it is missing.
func (b *Bucket) Ensure(ctx context.Context) error {
	if exists, err := b.Exists(ctx); exists || err != nil {
		return err
	}
	input := &s3.CreateBucketInput{Bucket: &b.name}
	// S3 refuses to be told its original region.
	if b.region != "us-east-1" {
		input.CreateBucketConfiguration = &types.CreateBucketConfiguration{LocationConstraint: types.BucketLocationConstraint(b.region)}
	}
	zerolog.Ctx(ctx).Info().Str("bucket", b.name).Msg("creating the bucket")
	_, err := b.s3.CreateBucket(ctx, input)
	_, ours := errors.AsType[*types.BucketAlreadyOwnedByYou](err)
	_, theirs := errors.AsType[*types.BucketAlreadyExists](err)
	switch {
	case err == nil || ours:
		return b.checkVisible(ctx)
	case theirs:
		return b.unusable()
	case statusOf(err) == http.StatusConflict:
		return fault.Transient("Unavailable", "another run is creating bucket %s: %w", b.name, err)
	default:
		return fmt.Errorf("creating bucket %s: %w", b.name, err)
	}
}

// checkVisible has the step repeated while S3 denies that a new bucket exists, as it may for a while.
func (b *Bucket) checkVisible(ctx context.Context) error {
	if exists, err := b.Exists(ctx); exists || err != nil {
		return err
	}
	return fault.Transient("Unavailable", "S3 does not show the new bucket %s yet", b.name)
}

func (b *Bucket) unusable() error {
	return fault.Invalid("BucketUnusable",
		"bucket %s belongs to an account other than %s, or Slipway's role may not list it: check its owner, and allow s3:ListBucket",
		b.name, b.account)
}

// PutTemplate stores a template, and returns the URL by which CloudFormation reads it.
func (b *Bucket) PutTemplate(ctx context.Context, key, template string) (string, error) {
	_, err := b.s3.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: &key, Body: strings.NewReader(template), ExpectedBucketOwner: &b.account,
	})
	if err != nil {
		return "", fmt.Errorf("writing s3://%s/%s: %w", b.name, key, err)
	}
	// CloudFormation takes only S3's public address, whatever endpoint this process uses.
	endpoint, err := s3.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, s3.EndpointParameters{Bucket: &b.name, Region: &b.region})
	if err != nil {
		return "", fmt.Errorf("finding the address of bucket %s: %w", b.name, err)
	}
	return endpoint.URI.String() + "/" + url.PathEscape(key), nil
}

func statusOf(err error) int {
	var reply interface{ HTTPStatusCode() int }
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}
