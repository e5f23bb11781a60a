package stacks

import (
	"cmp"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"github.com/slipway-dev/slipway/sandbox/cloud/query"
)

const (
	maxInlineTemplate = 51_200
	maxStoredTemplate = 1_000_000
	maxTags           = 50
)

var (
	validName  = regexp.MustCompile(`^[a-zA-Z][-a-zA-Z0-9]{0,127}$`)
	validToken = regexp.MustCompile(`^[a-zA-Z0-9][-a-zA-Z0-9]{0,127}$`)
	bucketHost = regexp.MustCompile(`^(.+)\.s3([.-][a-z0-9-]+)?\.amazonaws\.com$`)
)

func violation(value, field, constraint string) error {
	return query.Invalid("1 validation error detected: Value '%s' at '%s' failed to satisfy constraint: Member must %s", value, field, constraint)
}

func checkName(name *string, field string) error {
	if !validName.MatchString(aws.ToString(name)) {
		return violation(aws.ToString(name), field, "satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]* and have at most 128 characters")
	}
	return nil
}

// retried reports whether a request repeats the one that began the stack's latest operation.
// Any other use of a token that the stack has seen is an error. The stack may be nil.
func (st *stack) retried(token *string, request any) (bool, error) {
	switch {
	case token == nil:
		return false, nil
	case !validToken.MatchString(*token):
		return false, violation(*token, "clientRequestToken", "satisfy regular expression pattern: [a-zA-Z0-9][-a-zA-Z0-9]* and have at most 128 characters")
	case st == nil || !st.tokens[*token]:
		return false, nil
	case st.operation.token == *token && reflect.DeepEqual(st.operation.request, request):
		return true, nil
	}
	return false, query.Refuse("TokenAlreadyExistsException", "A client request token %s already exists.", *token)
}

// loadTemplate releases the lock while it fetches, so it comes before any look at a stack.
func (s *Service) loadTemplate(body, location *string) (*template, error) {
	switch {
	case (body == nil) == (location == nil):
		return nil, query.Invalid("Specify exactly one of TemplateBody or TemplateUrl")
	case body != nil && len(*body) > maxInlineTemplate:
		// AWS quotes the whole template.
		return nil, violation(*body, "templateBody", "have length less than or equal to 51200")
	case body != nil:
		return newTemplate(*body)
	}
	address, err := url.Parse(*location)
	if err != nil || address.Host == "" || address.Scheme == "s3" {
		return nil, query.Invalid("TemplateURL must be a supported URL.")
	}
	path := strings.TrimPrefix(address.Path, "/")
	bucket, key, _ := strings.Cut(path, "/")
	if match := bucketHost.FindStringSubmatch(address.Host); match != nil {
		bucket, key = match[1], path
	}
	var fetched []byte
	err = s.unlocked(func() (err error) {
		fetched, err = s.config.Fetch(s.ctx, bucket, key)
		return err
	})
	if err != nil {
		return nil, query.Invalid("S3 error: %v", err)
	}
	if len(fetched) > maxStoredTemplate {
		return nil, query.Invalid("Template may not exceed %d bytes in size.", maxStoredTemplate)
	}
	return newTemplate(string(fetched))
}

// loadUnlessPrevious returns nil for "the previous template".
func (s *Service) loadUnlessPrevious(body, location *string, usePrevious *bool) (*template, error) {
	if !aws.ToBool(usePrevious) {
		return s.loadTemplate(body, location)
	}
	if body != nil || location != nil {
		return nil, query.Invalid("You cannot specify both usePreviousTemplate and Template Body/Template URL")
	}
	return nil, nil
}

// next is the revision that a request asks for. No template or no tags keep the present ones.
func (r revision) next(t *template, parameters []types.Parameter, tags []types.Tag, capabilities []types.Capability) (next revision, err error) {
	next = revision{template: cmp.Or(t, r.template), tags: r.tags, capabilities: capabilities}
	if next.template == nil {
		return next, query.Invalid("UsePreviousTemplate needs an existing stack")
	}
	if tags != nil {
		if next.tags, err = readTags(tags); err != nil {
			return next, err
		}
	}
	if next.template.transformed && !slices.Contains(capabilities, types.CapabilityCapabilityAutoExpand) {
		return next, query.Refuse("InsufficientCapabilitiesException", "Requires capabilities : [%s]", types.CapabilityCapabilityAutoExpand)
	}
	needed := next.template.capability()
	if needed != "" && !slices.Contains(capabilities, needed) && !slices.Contains(capabilities, types.CapabilityCapabilityNamedIam) {
		return next, query.Refuse("InsufficientCapabilitiesException", "Requires capabilities : [%s]", needed)
	}
	next.parameters, err = next.template.bind(parameters, r.parameters)
	return next, err
}

func readTags(list []types.Tag) (map[string]string, error) {
	if len(list) > maxTags {
		return nil, violation("", "tags", "have length less than or equal to 50")
	}
	tags := map[string]string{}
	for _, tag := range list {
		key, value := aws.ToString(tag.Key), aws.ToString(tag.Value)
		_, repeated := tags[key]
		switch {
		case key == "" || len([]rune(key)) > 128:
			return nil, violation(key, "tags.key", "have length between 1 and 128")
		case value == "" || len([]rune(value)) > 256:
			return nil, violation(value, "tags.value", "have length between 1 and 256")
		case repeated || strings.HasPrefix(strings.ToLower(key), "aws:"):
			return nil, query.Invalid("The tag key %s is repeated or reserved", key)
		}
		tags[key] = value
	}
	return tags, nil
}

func (t *template) bind(given []types.Parameter, previous map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, p := range given {
		key := aws.ToString(p.ParameterKey)
		if _, ok := t.parameters[key]; !ok {
			return nil, query.Invalid("Parameters: [%s] do not exist in the template", key)
		}
		if !aws.ToBool(p.UsePreviousValue) {
			values[key] = aws.ToString(p.ParameterValue)
		} else if value, ok := previous[key]; ok {
			values[key] = value
		}
	}
	for _, key := range keys(t.parameters) {
		p := t.parameters[key]
		if _, ok := values[key]; !ok {
			if p.Default == nil {
				return nil, query.Invalid("Parameters: [%s] must have values", key)
			}
			values[key] = *p.Default
		}
		if len(p.AllowedValues) > 0 && !slices.Contains(p.AllowedValues, values[key]) {
			return nil, query.Invalid("Parameter '%s' must be one of AllowedValues", key)
		}
	}
	return values, nil
}
