package render

import (
	"errors"
	"fmt"
	"math"
	"regexp"

	"k8s.io/apimachinery/pkg/api/resource"
)

const longestQuantity = 64

// hugeExponent would have the arithmetic build a number with that many digits.
var hugeExponent = regexp.MustCompile(`[eE][-+]?\d{3}`)

var errNotAQuantity = errors.New("the value is not a Kubernetes quantity such as 250m or 8Gi")

func parseQuantity(text string) (resource.Quantity, error) {
	if len(text) > longestQuantity || hugeExponent.MatchString(text) {
		return resource.Quantity{}, errNotAQuantity
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil {
		return quantity, errNotAQuantity
	}
	return quantity, nil
}

func sumQuantities(terms ...string) (string, error) {
	var sum resource.Quantity
	for i, term := range terms {
		quantity, err := parseQuantity(term)
		if err != nil {
			return "", fmt.Errorf("term %d: %w", i+1, err)
		}
		sum.Add(quantity)
	}
	return sum.String(), nil
}

// scaleQuantity multiplies in float32, whose rounding shows in the result.
func scaleQuantity(text string, factor float32) (string, error) {
	quantity, err := parseQuantity(text)
	if err != nil {
		return "", err
	}
	if factor <= 0 {
		return "", errors.New("the factor must be above 0")
	}
	amount, store := quantity.Value(), quantity.Set
	if quantity.Format == resource.DecimalSI && amount < 1024 {
		amount, store = quantity.MilliValue(), quantity.SetMilli
	}
	scaled, err := toInt64(float64(float32(float32(amount) * factor)))
	store(scaled)
	return quantity.String(), err
}

func kubernetesSizeToKiloBytes(text string, scale float64) (string, error) {
	quantity, err := parseQuantity(text)
	if err != nil {
		return "", err
	}
	bytes, whole := quantity.AsInt64()
	if !whole {
		return "", errors.New("the size must be a whole number, such as 512Mi")
	}
	kilobytes, err := toInt64(math.Ceil(float64(bytes) / 1024 * scale))
	return fmt.Sprintf("%dKB", kilobytes), err
}

// toInt64 refuses what different processors would convert differently.
func toInt64(number float64) (int64, error) {
	if math.Abs(number) < math.MaxInt64 {
		return int64(number), nil
	}
	return 0, errors.New("the result does not fit 64 bits")
}
