package cloudformation

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/aws/smithy-go"

	"github.com/slipway-dev/slipway/shared/base/fault"
)

// ReasonDeleteFailed is the reason of a deletion that failed or that CloudFormation cancelled.
const ReasonDeleteFailed = "StackDeleteFailed"

const longestMessage = 700

// encoded matches user data, which AWS quotes in some errors and which may hold secrets.
var encoded = regexp.MustCompile(`[A-Za-z0-9+/]{120,}=*`)

// refusedWith matches on text because CloudFormation gives all these answers one error code.
func refusedWith(err error, phrase string) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == "ValidationError" && strings.Contains(refusal.ErrorMessage(), phrase)
}

// overtaken reports whether the stack changed between reading it and the request.
func overtaken(err error) bool {
	return fault.HasCode(err, "AlreadyExistsException", "TokenAlreadyExistsException") || refusedWith(err, "_IN_PROGRESS")
}

// explain wraps the error of a request that carried a template, which AWS may echo in full.
func (c Client) explain(err error, doing, template string) error {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok && fault.HasCode(err, "ValidationError", "InsufficientCapabilitiesException") {
		message := strings.ReplaceAll(refusal.ErrorMessage(), strings.TrimSpace(template), "[template]")
		return fault.Invalid("StackRejected", "%s: CloudFormation refused it: %s", doing, c.brief(message))
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// brief masks first, because half a secret would no longer be recognised.
func (c Client) brief(message string) string {
	if c.Mask != nil {
		message = c.Mask(message)
	}
	message = encoded.ReplaceAllString(message, "[encoded data]")
	return fault.Shorten(fault.Printable(strings.Join(strings.Fields(message), " ")), longestMessage)
}
