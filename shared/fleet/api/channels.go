package api

import (
	"slices"

	"github.com/slipway-dev/slipway/shared/config/channel"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

// Channel says where a channel points.
type Channel struct {
	// Name is followed by any overrides, as in channel.Ref.Key.
	Name string `json:"name"`
	channel.Head
	// Changed is set by a push that moved the channel.
	Changed bool `json:"changed"`
}

// channelKey takes overrides from the query, because API Gateway cuts a path at an encoded "?".
func (r *request) channelKey() (string, error) {
	name := r.PathValue("name")
	if !cluster.ValidChannel(name) {
		return "", badRequest("name the channel as a record would: a branch, tag or commit")
	}
	ref, err := channel.RefOf(&cluster.Cluster{Channel: name, ConfigItems: map[string]string{"override_channel": r.query.Get("override")}})
	return ref.Key(), err
}

func (r *request) getChannel() (any, error) {
	key, err := r.channelKey()
	if err != nil {
		return nil, err
	}
	head, version, err := channel.Heads.Get(r.Context(), r.env.Store, key)
	if err == nil && version == 0 {
		err = notFound("channel %q", key)
	}
	return Channel{Name: key, Head: head}, err
}

func (r *request) putChannel() (any, error) {
	key, err := r.channelKey()
	if err != nil {
		return nil, err
	}

	snapshot, err := channel.Decode(r.content, r.env.Blobs)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(snapshot.Sources, func(source channel.Source) bool { return len(source.Files) > 0 }) {
		return nil, badRequest("the channel has no YAML files under cluster/: check the folder")
	}
	head, changed, err := channel.Publish(r.Context(), r.env.Store, r.env.Blobs, key, snapshot)
	return Channel{Name: key, Head: head, Changed: changed}, err
}
