package registry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/base/store"
	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/model/cluster"
)

var accounts = store.Declare[Account]("account", 1)

// AccountLifecycles lists the values of an account's lifecycle_status.
var AccountLifecycles = []string{"requested", "creating", "ready", "decommissioned"}

// Account is an infrastructure account. Clusters need none; it only gives them an owner and an account name.
type Account struct {
	ID               string `json:"id"`
	Type             string `json:"type"`
	Name             string `json:"name"`
	Owner            string `json:"owner"`
	CostCenter       string `json:"cost_center"`
	ExternalID       string `json:"external_id"`
	Environment      string `json:"environment"`
	CriticalityLevel int32  `json:"criticality_level"`
	LifecycleStatus  string `json:"lifecycle_status"`
}

// Describe gives a cluster the account's owner and name, if the account is ready and the record has none.
func (a Account) Describe(c *cluster.Cluster) {
	if a.LifecycleStatus == string(cluster.Ready) {
		c.Owner, c.AccountName = cmp.Or(c.Owner, a.Owner), cmp.Or(c.AccountName, a.Name)
	}
}

func (a Account) check() error {
	var problems []string
	if !cluster.IDPattern.MatchString(a.ID) || len(a.ID) > 128 {
		problems = append(problems, "id: use letters, digits, - and :, as in aws:123456789012")
	}
	if !slices.Contains(AccountLifecycles, a.LifecycleStatus) {
		problems = append(problems, "lifecycle_status: "+suggest.Hint(a.LifecycleStatus, AccountLifecycles))
	}
	if len(problems) > 0 {
		return fault.Invalid(badRecord, "account %.128q: %s", a.ID, strings.Join(problems, "; "))
	}
	return nil
}

// Describe gives a cluster its account's owner and name, as templates expect them.
func (r Registry) Describe(ctx context.Context, c *cluster.Cluster) error {
	account, _, err := accounts.Get(ctx, r.Table, c.InfrastructureAccount)
	account.Describe(c)
	return err
}

// Account returns an account, and the number of writes that it has had.
func (r Registry) Account(ctx context.Context, id string) (Account, int64, error) {
	account, generation, err := accounts.Get(ctx, r.Table, id)
	if err == nil && generation == 0 {
		err = notFound("account", id)
	}
	return account, generation, err
}

// Accounts returns all accounts in the order of their IDs.
func (r Registry) Accounts(ctx context.Context) ([]Account, []Unreadable, error) {
	items, err := r.Table.List(ctx, accounts.Name)
	if err != nil {
		return nil, nil, fmt.Errorf("listing accounts: %w", err)
	}
	var all []Account
	var unreadable []Unreadable
	for _, item := range items {
		if account, err := accounts.Decode(item); err != nil {
			unreadable = append(unreadable, Unreadable{ID: item.Key, Message: err.Error()})
		} else {
			all = append(all, account)
		}
	}
	return all, unreadable, nil
}

// PutAccount creates or replaces an account, and returns its generation.
func (r Registry) PutAccount(ctx context.Context, account Account, options Options) (int64, error) {
	_, generation, err := r.writeAccount(ctx, account.ID, options, func(stored *Account) error {
		if stored.ID != "" && options.CreateOnly {
			return fault.Refused("NameTaken", "the id %s %w: change that account, or choose another id", account.ID, ErrTaken)
		}
		*stored = account
		return nil
	})
	return generation, err
}

// UpdateAccount lets change edit an account, and may call it more than once.
func (r Registry) UpdateAccount(ctx context.Context, id string, options Options, change func(*Account) error) (Account, int64, error) {
	return r.writeAccount(ctx, id, options, func(stored *Account) error {
		if stored.ID == "" {
			return notFound("account", id)
		}
		return change(stored)
	})
}

func (r Registry) writeAccount(ctx context.Context, id string, options Options, change func(*Account) error) (Account, int64, error) {
	var generation int64
	account, err := store.RetryConflicts(ctx, func() (account Account, err error) {
		if account, generation, err = accounts.Get(ctx, r.Table, id); err != nil {
			return account, err
		}
		before := account
		if err := change(&account); err != nil {
			return account, err
		}
		if options.IfGeneration != 0 && options.IfGeneration != generation {
			return account, fault.Refused("StaleWrite", "account %s %w: read it again", id, ErrStale)
		}
		if account.ID != id {
			return account, fault.Invalid(badRecord, "the id of account %s cannot change: create another account", id)
		}
		if err := account.check(); err != nil || account == before {
			return account, err
		}
		write, err := accounts.Put(id, generation, account)
		if err != nil {
			return account, err
		}
		logged, err := r.logAccount(ctx, before, account)
		if err != nil {
			return account, err
		}
		generation++
		return account, r.Table.Commit(ctx, append(logged, write)...)
	})
	return account, generation, err
}
