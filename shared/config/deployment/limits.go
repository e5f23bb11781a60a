package deployment

import "cmp"

// Limits are the most clusters that have a run at once, whatever started it. Zero means the default.
type Limits struct {
	Fleet   int `json:"fleet,omitempty"`
	Account int `json:"account,omitempty"`
	Region  int `json:"region,omitempty"`
}

// WithDefaults fills in what is unset. An account's runs share its AWS rate limits, so that one is the lowest.
func (l Limits) WithDefaults() Limits {
	return Limits{Fleet: cmp.Or(max(l.Fleet, 0), 100), Account: cmp.Or(max(l.Account, 0), 10), Region: cmp.Or(max(l.Region, 0), 50)}
}
