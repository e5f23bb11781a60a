package validate

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/slipway-dev/slipway/shared/base/suggest"
	"github.com/slipway-dev/slipway/shared/config/render"
)

//go:generate go run ./generate
//go:embed resourcetypes.txt
var resourceTypeList string

// resourceTypes are sorted.
var resourceTypes = sync.OnceValue(func() []string { return strings.Fields(resourceTypeList) })

var (
	// othersType matches custom resources, modules, and the types of transforms and of the registry's other publishers.
	othersType = regexp.MustCompile(`^(Custom::[\w@-]+|\w+::\w+::\w+(::MODULE)?)$`)
	// generation is how AWS names the successor of a service or type.
	generation = regexp.MustCompile(`[Vv]\d+\b`)
)

// checkResourceTypes refuses the types that are surely mistakes. AWS adds types every week, so others draw only a warning.
func checkResourceTypes(stacks []*render.Stack) (problems, warnings render.Problems) {
	for _, stack := range stacks {
		for name, at := range stack.ResourceTypes() {
			message, certain := judgeResourceType(name, resourceTypes())
			if at.Message = message; certain {
				problems = append(problems, at)
			} else if message != "" {
				warnings = append(warnings, at)
			}
		}
	}
	return problems, warnings
}

func judgeResourceType(name string, known []string) (message string, certain bool) {
	_, listed := slices.BinarySearch(known, name)
	wellFormed := othersType.MatchString(name)
	publisher, _, _ := strings.Cut(name, ":")
	// The loops of AWS::LanguageExtensions fill in ${...}.
	if listed || wellFormed && !strings.EqualFold(publisher, "AWS") || strings.HasPrefix(name, "AWS::Serverless::") || strings.Contains(name, "${") {
		return "", false
	}
	message = fmt.Sprintf("unknown resource type %.100q: ", name)
	if meant := intendedType(name, known); meant != "" {
		return message + fmt.Sprintf("did you mean %q?", meant), true
	}
	if nearest, ok := suggest.Nearest(name, known); ok {
		return message + fmt.Sprintf("did you mean %q? If it is newer than Slipway, leave it", nearest), !wellFormed
	}
	return message + "check its spelling, unless it is newer than Slipway", !wellFormed
}

// intendedType returns the known type from which name differs by a slip, unless AWS might well have added name.
func intendedType(name string, known []string) string {
	service := name[:strings.LastIndex(name, ":")+1]
	for _, meant := range known {
		if !suggest.IsSlip(name, meant) {
			continue
		}
		successor := generation.ReplaceAllString(name, "") == generation.ReplaceAllString(meant, "") && !strings.EqualFold(name, meant)
		// A service may gain a type that its neighbour has, as AWS::EKS::Service beside AWS::ECS::Service.
		neighbour := !strings.HasPrefix(meant, service) && slices.ContainsFunc(known, func(other string) bool { return strings.HasPrefix(other, service) })
		if !successor && !neighbour {
			return meant
		}
	}
	return ""
}
