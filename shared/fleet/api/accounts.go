package api

import (
	"net/http"
	"strconv"

	"github.com/slipway-dev/slipway/shared/config/registry"
)

var accountFilters = filters[registry.Account]{
	"cost_center":       func(a *registry.Account) string { return a.CostCenter },
	"criticality_level": func(a *registry.Account) string { return strconv.Itoa(int(a.CriticalityLevel)) },
	"environment":       func(a *registry.Account) string { return a.Environment },
	"external_id":       func(a *registry.Account) string { return a.ExternalID },
	"lifecycle_status":  func(a *registry.Account) string { return a.LifecycleStatus },
	"name":              func(a *registry.Account) string { return a.Name },
	"owner":             func(a *registry.Account) string { return a.Owner },
	"type":              func(a *registry.Account) string { return a.Type },
}

var requiredOfAccount = []string{"id", "type", "name", "owner", "cost_center", "external_id", "environment", "criticality_level", "lifecycle_status"}

func (r *request) listAccounts() (any, error) {
	accounts, unreadable, err := r.registry.Accounts(r.Context())
	list := List[registry.Account]{Items: []registry.Account{}, Unreadable: unreadable}
	for _, account := range accounts {
		if accountFilters.match(r.query, &account) {
			list.Items = append(list.Items, account)
		}
	}
	return list, err
}

func (r *request) createAccount() (any, error) {
	var account registry.Account
	if err := r.body.decode(&account, requiredOfAccount...); err != nil {
		return nil, err
	}
	generation, err := r.registry.PutAccount(r.Context(), account, registry.Options{CreateOnly: true})
	return reply{status: http.StatusCreated, body: account, generation: generation}, err
}

func (r *request) getAccount() (any, error) {
	account, generation, err := r.registry.Account(r.Context(), r.PathValue("account_id"))
	return reply{body: account, generation: generation}, err
}

func (r *request) patchAccount() (any, error) {
	account, generation, err := r.registry.UpdateAccount(r.Context(), r.PathValue("account_id"), r.precondition, func(account *registry.Account) error {
		return r.body.decode(account)
	})
	return reply{body: account, generation: generation}, err
}
