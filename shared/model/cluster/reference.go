package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/slipway-dev/slipway/shared/model/keyring"
)

// Store is a service that a config item can refer to, as the prefix of such an item.
type Store string

// The stores.
const (
	SecretsManager Store = "aws:secretsmanager:"
	ParameterStore Store = "aws:ssm:"
)

// Reference is the value of a config item that is kept in the cluster's account.
type Reference struct {
	Store Store
	// Name is a name or an ARN. Region is the ARN's, and else empty.
	Name, Region string
	// Key selects a member of a secret that is a JSON object.
	Key string
}

// Source is the reference without its key. All items of one source are read from one version.
func (r Reference) Source() string { return string(r.Store) + r.Name }

// IsReference reports whether an item's value is meant as a Reference, well formed or not.
func IsReference(value string) bool {
	return strings.HasPrefix(value, string(SecretsManager)) || strings.HasPrefix(value, string(ParameterStore))
}

// IsSealed reports whether an item's value only stands for a secret, as a ciphertext or a reference does.
func IsSealed(value string) bool {
	return strings.HasPrefix(value, EncryptedPrefix) || IsReference(value)
}

var (
	// The secrets that AWS manages for RDS and other services have a ! in their names.
	secretPattern    = regexp.MustCompile(`^(?:arn:aws[a-z-]*:secretsmanager:([a-z0-9-]+):\d{12}:secret:)?([\w/+=.@!-]+)$`)
	parameterPattern = regexp.MustCompile(`^(?:arn:aws[a-z-]*:ssm:([a-z0-9-]+):\d{12}:parameter)?((?:/[\w.-]+)+)$|^[\w.-]+$`)
)

// longestReference is the most that either service takes as a name or an ARN.
const longestReference = 2048

// ParseReference reads a value for which IsReference holds. Its errors do not quote it, as it may be a secret that was pasted by mistake.
func ParseReference(value string) (Reference, error) {
	if value = strings.TrimSpace(value); len(value) > longestReference {
		return Reference{}, fmt.Errorf("the reference has %d characters, and may have %d", len(value), longestReference)
	}
	if name, ok := strings.CutPrefix(value, string(ParameterStore)); ok {
		return parseParameter(name)
	}
	name, key, hasKey := strings.Cut(strings.TrimPrefix(value, string(SecretsManager)), "#")
	parts := secretPattern.FindStringSubmatch(name)
	switch {
	case parts == nil:
		return Reference{}, errors.New("write aws:secretsmanager:NAME or aws:secretsmanager:NAME#KEY, where NAME is a secret's ARN, or its name of letters, digits and /_+=.@-")
	case hasKey && key == "":
		return Reference{}, errors.New("no key follows the #: name one, or remove the # to get the whole secret")
	case within(parts[2], keyring.ClustersFolder, keyring.GroupsFolder, "slipway/tokens/"):
		return Reference{}, errors.New("the secrets under slipway/clusters/, slipway/groups/ and slipway/tokens/ are Slipway's own, and no item may refer to them: " +
			"declare the secret in secrets.yaml, with a group if clusters share it")
	}
	return Reference{Store: SecretsManager, Name: name, Region: parts[1], Key: key}, nil
}

func parseParameter(name string) (Reference, error) {
	parts := parameterPattern.FindStringSubmatch(name)
	switch {
	case strings.Contains(name, "#"):
		return Reference{}, errors.New("a parameter is read whole: remove the # and what follows it, or keep the value in Secrets Manager")
	case parts == nil:
		return Reference{}, errors.New("write aws:ssm:NAME, where NAME is a parameter's ARN, or its name of letters, digits and /_.- with no version or label; " +
			"a name with a / must start with one")
	case within(parts[2], "/aws/reference/"):
		// Parameter Store hands out any secret under this path, Slipway's own among them.
		return Reference{}, errors.New("/aws/reference/ leads to Secrets Manager: write aws:secretsmanager:NAME")
	}
	return Reference{Store: ParameterStore, Name: name, Region: parts[1]}, nil
}

func within(name string, folders ...string) bool {
	for _, folder := range folders {
		if strings.HasPrefix(strings.ToLower(name), folder) {
			return true
		}
	}
	return false
}
