// Package awsapi reads the paged listings of AWS's services.
package awsapi

import (
	"context"
	"fmt"
)

// Paginator is any of the SDK's.
type Paginator[Page, Option any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...Option) (Page, error)
}

// List returns the items of all pages. What names them in an error.
func List[Page, Option, Item any](ctx context.Context, what string, pages Paginator[Page, Option], items func(Page) []Item) ([]Item, error) {
	var all []Item
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", what, err)
		}
		all = append(all, items(page)...)
	}
	return all, nil
}
