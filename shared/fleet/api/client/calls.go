package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/config/registry"
	"github.com/slipway-dev/slipway/shared/fleet/api"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

const clustersPath = "kubernetes-clusters"

// list follows Slipway's pages. Other registries ignore the header and send everything.
func list[T any](ctx context.Context, c *Client, path string, query url.Values) (all api.List[T], err error) {
	call := Call{Method: http.MethodGet, Path: []string{path}, Query: query, Header: http.Header{"Prefer": {"paged"}}}
	for {
		var page struct {
			api.List[T]
			// Items is raw, so that an answer without it is told from an empty list.
			Items json.RawMessage `json:"items"`
		}
		if _, err := c.Do(ctx, call, &page); err != nil {
			return all, err
		}
		if json.Unmarshal(page.Items, &page.List.Items) != nil || page.Next != "" && page.Next <= call.Query.Get("after") {
			return all, notARegistry(c.base.String())
		}
		all.Items, all.Unreadable = append(all.Items, page.List.Items...), append(all.Unreadable, page.Unreadable...)
		if page.Next == "" {
			return all, nil
		}
		call.Query = url.Values{"after": {page.Next}}
	}
}

// Records returns the clusters as the registry holds them. One that cannot be decoded holds up no other.
func (c *Client) Records(ctx context.Context) ([]*cluster.Cluster, []registry.Unreadable, error) {
	listed, err := list[json.RawMessage](ctx, c, clustersPath, nil)
	if err != nil {
		return nil, nil, err
	}
	var clusters []*cluster.Cluster
	for _, item := range listed.Items {
		if record, err := decodeCluster(item); err != nil {
			listed.Unreadable = append(listed.Unreadable, registry.Unreadable{ID: record.ID, Message: err.Error()})
		} else {
			clusters = append(clusters, record)
		}
	}
	return clusters, listed.Unreadable, nil
}

// decodeCluster ignores unknown fields, which another server may add. It returns the ID even with an error.
func decodeCluster(item json.RawMessage) (*cluster.Cluster, error) {
	var wire struct {
		cluster.Cluster
		CreatedAt string `json:"created_at"`
		NodePools []struct {
			cluster.NodePool
			InstanceType string `json:"instance_type"`
		} `json:"node_pools"`
	}
	err := json.Unmarshal(item, &wire)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("the field %s is not of type %s", mismatch.Field, mismatch.Type)
	}
	record := &wire.Cluster
	_ = record.CreatedAt.UnmarshalText([]byte(wire.CreatedAt)) // Optional, and only informative.
	for _, pool := range wire.NodePools {
		err = cmp.Or(err, registry.MergeInstanceType(&pool.NodePool, pool.InstanceType))
		record.NodePools = append(record.NodePools, pool.NodePool)
	}
	if err != nil {
		return record, fault.Invalid("BadRecord", "cluster %.128q cannot be read: %w", record.ID, err)
	}
	return record.Clone(), nil
}

// Clusters implements Lister: the records, with the owner and name of their accounts.
func (c *Client) Clusters(ctx context.Context) ([]*cluster.Cluster, []registry.Unreadable, error) {
	clusters, unreadable, err := c.Records(ctx)
	if err != nil {
		return nil, nil, err
	}
	listed, err := list[registry.Account](ctx, c, "infrastructure-accounts", url.Values{"lifecycle_status": {string(cluster.Ready)}})
	if err != nil {
		return nil, nil, err
	}
	accounts := map[string]registry.Account{}
	for _, account := range listed.Items {
		accounts[account.ID] = account
	}
	for _, record := range clusters {
		accounts[record.InfrastructureAccount].Describe(record)
	}
	return clusters, unreadable, nil
}

// Record returns one cluster, and its ETag if the registry gives one.
func (c *Client) Record(ctx context.Context, id string) (record *cluster.Cluster, tag string, err error) {
	var item json.RawMessage
	header, err := c.Do(ctx, Call{Method: http.MethodGet, Path: []string{clustersPath, id}}, &item)
	if err != nil {
		return nil, "", err
	}
	record, err = decodeCluster(item)
	return record, header.Get("ETag"), err
}

// Report replaces a cluster's status and, unless lifecycle is empty, its lifecycle status.
// It is not repeated, because what the caller decided it from may have changed by then.
func (c *Client) Report(ctx context.Context, id, tag string, status cluster.Status, lifecycle cluster.Lifecycle) error {
	patch := map[string]any{"status": status}
	if lifecycle != "" {
		patch["lifecycle_status"] = lifecycle
	}
	call := Call{Method: http.MethodPatch, Path: []string{clustersPath, id}, Body: patch, Once: true}
	if tag != "" && !strings.HasPrefix(tag, "W/") {
		call.Header = http.Header{"If-Match": {tag}}
	}
	_, err := c.Do(ctx, call, nil)
	return err
}

// SetItem sets one of a cluster's config items or, with nil, removes it.
func (c *Client) SetItem(ctx context.Context, id, key string, value *string) error {
	call := Call{Method: http.MethodDelete, Path: []string{clustersPath, id, "config-items", key}}
	if value != nil {
		call.Method, call.Body = http.MethodPut, map[string]string{"value": *value}
	}
	_, err := c.Do(ctx, call, nil)
	return err
}
