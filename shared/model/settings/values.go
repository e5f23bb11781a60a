package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slipway-dev/slipway/shared/model/lifecycle"
)

func boolean(field *bool) func(string) error {
	return func(text string) error {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			*field = true
		case "false", "no", "off":
			*field = false
		default:
			return errors.New("write true or false")
		}
		return nil
	}
}

func duration(field *time.Duration) func(string) error {
	return func(text string) error {
		value, err := time.ParseDuration(text)
		if err != nil || value < 0 {
			return errors.New("write a duration such as 90s, 15m or 24h")
		}
		*field = value
		return nil
	}
}

func oneOf[T ~string](field *T, choices ...T) func(string) error {
	return func(text string) error {
		if !slices.Contains(choices, T(text)) {
			return fmt.Errorf("write one of %q", choices)
		}
		*field = T(text)
		return nil
	}
}

func overrides(field *lifecycle.Overrides) func(string) error {
	return func(text string) (err error) {
		*field, err = lifecycle.ParseOverrides(text)
		return err
	}
}
