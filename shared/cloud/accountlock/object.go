package accountlock

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Folder starts the key of each cluster's object.
const Folder = "slipway-leases/"

const largestObject = 64 << 10

// ErrNoBucket is returned while the cluster's account and region have no bucket.
var ErrNoBucket = errors.New("the bucket does not exist")

// Object is a cluster's Lock in S3. Every write is conditional, and one that leaves it empty deletes it.
type Object struct {
	s3                   *s3.Client
	account, bucket, key string
}

// Open makes no call. The key goes by the local ID, as the cluster's stacks do, whatever a registry calls it.
func Open(config aws.Config, c *cluster.Cluster) Object {
	return Object{s3: s3.NewFromConfig(config), account: c.AccountID(), bucket: c.Bucket(), key: Folder + c.LocalID + ".json"}
}

func (o Object) String() string { return "s3://" + o.bucket + "/" + o.key }

// Read returns an empty Lock if there is no object.
func (o Object) Read(ctx context.Context) (Lock, error) {
	found, _, err := o.read(ctx)
	return found, err
}

// Take gets or renews the lease. With a refusal, it returns what stands in the way.
func (o Object) Take(ctx context.Context, bid Bid) (Lock, error) {
	return o.change(ctx, func(l *Lock) error { return l.grant(bid) })
}

// Vacate ends the lease, if it is still the token's.
func (o Object) Vacate(ctx context.Context, token string) error {
	_, err := o.change(ctx, func(l *Lock) error {
		if l.has(token) {
			l.Lease = nil
		}
		return nil
	})
	return err
}

// Hold places a hold. It takes no lease: a deployment's run that has one sees the hold, and ends.
func (o Object) Hold(ctx context.Context, reason, by string) (Lock, error) {
	return o.change(ctx, func(l *Lock) error {
		if l.Hold == nil || l.Hold.Reason != reason || l.Hold.By != by {
			l.Hold = &Hold{Reason: reason, By: by, At: l.Now}
		}
		return nil
	})
}

// Lift ends the hold, and returns it if there was one.
func (o Object) Lift(ctx context.Context) (lifted *Hold, err error) {
	_, err = o.change(ctx, func(l *Lock) error {
		if l.Hold != nil {
			lifted, l.Hold = l.Hold, nil
		}
		return nil
	})
	return lifted, err
}

func (o Object) change(ctx context.Context, edit func(*Lock) error) (Lock, error) {
	return store.RetryConflicts(ctx, func() (Lock, error) {
		before, tag, err := o.read(ctx)
		if err != nil {
			return before, err
		}
		after := before
		if err := edit(&after); err != nil || after == before {
			return before, err
		}
		err = o.write(ctx, after, tag)
		switch {
		case fault.HasCode(err, "PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
			return before, store.ErrConflict
		case err != nil:
			return before, fmt.Errorf("writing the lease %s: %w", o, err)
		}
		return after, nil
	})
}

func (o Object) read(ctx context.Context) (found Lock, tag *string, _ error) {
	found.Now = time.Now().UTC()
	out, err := o.s3.GetObject(ctx, &s3.GetObjectInput{Bucket: &o.bucket, Key: &o.key, ExpectedBucketOwner: &o.account})
	if reply, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && reply.Response != nil && reply.Response.Response != nil {
		if now, err := http.ParseTime(reply.Response.Header.Get("Date")); err == nil {
			found.Now = now
		}
	}
	switch code := fault.CodeOf(err); {
	case code == "NoSuchKey":
		return found, nil, nil
	case code == "NoSuchBucket":
		return found, nil, fmt.Errorf("reading the lease %s: %w", o, ErrNoBucket)
	case err != nil:
		return found, nil, fmt.Errorf("reading the lease %s: %w", o, err)
	}
	defer out.Body.Close()
	if now, ok := awsmiddleware.GetServerTime(out.ResultMetadata); ok {
		found.Now = now.UTC()
	}
	text, err := io.ReadAll(io.LimitReader(out.Body, largestObject))
	switch {
	case err != nil:
		return found, nil, fmt.Errorf("reading the lease %s: %w", o, err)
	case json.Unmarshal(text, &found) != nil || found.Format < 1:
		return found, nil, fault.Invalid("BadLease", "the lease %s is damaged: make sure that no run is at work, and delete it", o)
	case found.Format > format:
		return found, nil, fault.Invalid("NewerFormat", "the lease %s has format %d, and this release reads up to %d: upgrade Slipway", o, found.Format, format)
	}
	return found, out.ETag, nil
}

func (o Object) write(ctx context.Context, l Lock, tag *string) error {
	if l.Left() == 0 && l.Hold == nil {
		_, err := o.s3.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &o.bucket, Key: &o.key, ExpectedBucketOwner: &o.account, IfMatch: tag})
		return err
	}
	l.Format = format
	text, err := json.Marshal(l)
	if err != nil {
		return err
	}
	input := &s3.PutObjectInput{Bucket: &o.bucket, Key: &o.key, ExpectedBucketOwner: &o.account, Body: bytes.NewReader(text), IfMatch: tag}
	if tag == nil {
		input.IfNoneMatch = aws.String("*")
	}
	_, err = o.s3.PutObject(ctx, input)
	return err
}
