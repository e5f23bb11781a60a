package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
)

// Login is a user and a password for HTTP.
type Login struct{ Username, Password string }

// ParseLogin reads a token, user:password, or JSON with "username" and "password". No text gives no login.
func ParseLogin(text string) (login Login, err error) {
	switch text = strings.TrimSpace(text); {
	case strings.HasPrefix(text, "{"):
		if json.Unmarshal([]byte(text), &login) != nil || login.Password == "" {
			return Login{}, errors.New(`credentials in JSON need the keys "username" and "password"`)
		}
	case strings.Contains(text, "\n"):
		return Login{}, errors.New("an https URL needs a token or user:password on one line; a private key needs an SSH URL")
	case strings.Contains(text, ":"):
		login.Username, login.Password, _ = strings.Cut(text, ":")
	default:
		login.Password = text
	}
	return login, nil
}

// User is the name to send. Servers take any with a token, but not none.
func (l Login) User() string { return cmp.Or(l.Username, "x-access-token") }

// Mask hides the password, and the header that carries it. A server may repeat either.
func (l Login) Mask(text string) string {
	if l == (Login{}) {
		return text
	}
	text = strings.ReplaceAll(text, base64.StdEncoding.EncodeToString([]byte(l.User()+":"+l.Password)), "***")
	return strings.ReplaceAll(text, cmp.Or(l.Password, l.Username), "***")
}
