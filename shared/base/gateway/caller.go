package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

type (
	callerKey struct{}
	tokenKey  struct{}
)

// Token is what the gateway has verified of a JWT.
type Token struct {
	Subject string
	Scopes  []string
}

// WithCaller says who sent a request.
func WithCaller(ctx context.Context, caller string) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// Caller is whom the gateway's authorizer let in, or "". No header can set it.
func Caller(ctx context.Context) string {
	caller, _ := ctx.Value(callerKey{}).(string)
	return caller
}

// TokenOf is nil unless the caller showed a JWT.
func TokenOf(ctx context.Context) *Token {
	token, _ := ctx.Value(tokenKey{}).(*Token)
	return token
}

// callerOf gives a token's subject, which the issuer vouches for, and not just the address that its user may have chosen.
func callerOf(event Request) string {
	switch authorizer := event.RequestContext.Authorizer; {
	case authorizer == nil:
		return ""
	case authorizer.IAM != nil:
		return authorizer.IAM.UserARN
	case authorizer.JWT == nil:
		return ""
	default:
		subject := tokenOf(event).Subject
		if email := authorizer.JWT.Claims["email"]; email != "" && subject != "" {
			return subject + " (" + email + ")"
		}
		return subject
	}
}

// tokenOf reads the scopes from the claims, since the gateway lists them only for a route that asks for some.
// It has by then turned a list into text, as "[a b]".
func tokenOf(event Request) *Token {
	authorizer := event.RequestContext.Authorizer
	if authorizer == nil || authorizer.JWT == nil {
		return nil
	}
	claims := authorizer.JWT.Claims
	scopes := func(claim string) []string {
		text := claims[claim]
		if inner, listed := strings.CutPrefix(text, "["); listed {
			text = strings.TrimSuffix(inner, "]")
		}
		return strings.Fields(text)
	}
	return &Token{Subject: cmp.Or(claims["sub"], claims["client_id"]), Scopes: slices.Concat(authorizer.JWT.Scopes, scopes("scope"), scopes("scp"))}
}

func identified(ctx context.Context, event Request) context.Context {
	return context.WithValue(WithCaller(ctx, callerOf(event)), tokenKey{}, tokenOf(event))
}
