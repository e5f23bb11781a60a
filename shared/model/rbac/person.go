package rbac

import (
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// identityCenter starts the names of the roles whose sessions AWS itself names, after the user.
const identityCenter = "AWSReservedSSO_"

// SamePerson reports whether one person may be behind two callers, which are named as gateway.Caller names them.
// Where it cannot tell, as with two sessions of a role whose users name their sessions themselves, it says yes.
func SamePerson(a, b string) bool {
	others := marksOf(b)
	return slices.ContainsFunc(marksOf(a), func(mark string) bool { return slices.Contains(others, mark) })
}

// marksOf lists what two callers may not share.
func marksOf(caller string) []string {
	caller = strings.TrimSpace(caller)
	person := func(name string) string { return "person " + strings.ToLower(name) }
	parsed, err := arn.Parse(caller)
	if err != nil {
		// The address may change between two tokens, and two subjects may share one.
		if subject, email, ok := strings.Cut(caller, " ("); ok {
			return []string{person(subject), person(strings.TrimSuffix(email, ")"))}
		}
		return []string{person(caller)}
	}
	switch kind, rest, _ := strings.Cut(parsed.Resource, "/"); kind {
	case "user":
		return []string{person(path.Base(rest))}
	case "assumed-role":
		role, session := path.Split(rest)
		if strings.HasPrefix(role, identityCenter) {
			return []string{person(session)}
		}
		return []string{person(session), "role " + parsed.AccountID + " " + strings.ToLower(role)}
	case "federated-user":
		return []string{person(rest), "federated " + parsed.AccountID}
	default:
		return []string{caller}
	}
}
