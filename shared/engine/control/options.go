package control

import (
	"encoding/json"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/engine/target"
	"github.com/slipway-dev/slipway/shared/model/keyring"
	"github.com/slipway-dev/slipway/shared/model/settings"
	"github.com/slipway-dev/slipway/shared/model/workflow"
)

// checkRotation goes by what the cluster is known to hold. Without any history it leaves the check to the run.
func checkRotation(s *target.Situation, names []string) error {
	types := map[string]keyring.Type{}
	for stored, held := range s.State.Secrets.Held {
		types[path.Base(stored)] = keyring.Type(held.Type)
	}
	for _, name := range names {
		switch {
		case types[name] == keyring.CA:
			return keyring.CannotRotate(name)
		case types[name] == "" && len(types) > 0:
			return fault.Invalid("BadInput", "cluster %s has no secret %.64q: %s", s.Alias(), name, suggest.Hint(name, slices.Sorted(maps.Keys(types))))
		case types[name] == "" && s.State.Applied != nil:
			return fault.Invalid("BadInput", "cluster %s has no generated secrets: declare them in cluster/secrets.yaml", s.Alias())
		}
	}
	return nil
}

const mostServiceBytes = 16 << 10

var (
	tagName      = regexp.MustCompile(`^[\w.:-]{1,100}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_]\w{0,99}$`)
)

func checkServices(s *target.Situation, asked workflow.ServiceOptions) error {
	if text, _ := json.Marshal(asked); len(text) > mostServiceBytes {
		return fault.Invalid("BadInput", "the options for services take more than %d KiB: put large variables in a ConfigMap", mostServiceBytes>>10)
	}
	pools := s.Record.Cluster.PoolNames()
	for _, pool := range asked.Pools {
		if !slices.Contains(pools, pool) {
			return fault.Invalid("BadInput", "cluster %s has no pool %.64q: %s", s.Alias(), pool, suggest.Hint(pool, pools))
		}
	}
	for i, name := range asked.Names {
		if !settings.IsServiceName(name) || slices.Contains(asked.Names[:i], name) {
			return fault.Invalid("BadInput", "service %.64q: name each once, with up to 63 lower-case letters, digits and inner hyphens", name)
		}
	}
	for _, tag := range slices.Concat(asked.Tags, asked.SkipTags) {
		if !tagName.MatchString(tag) {
			return fault.Invalid("BadInput", "tag %.64q: write up to 100 letters, digits and any of _ . : -", tag)
		}
	}
	for name := range asked.Vars {
		if !variableName.MatchString(name) {
			return fault.Invalid("BadInput", "variable %.64q: write up to 100 letters, digits and underscores, not starting with a digit", name)
		}
	}
	return nil
}
