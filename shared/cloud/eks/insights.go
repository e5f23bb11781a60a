package eks

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/slipway-dev/slipway/shared/base/fault"
	"github.com/slipway-dev/slipway/shared/cloud/awsapi"
)

// Insight is one of EKS's findings on whether the cluster is ready for a version.
type Insight struct {
	Name, Version, Reason string
	Status                types.InsightStatusValue
}

// Passing reports whether EKS has found nothing.
func (i Insight) Passing() bool { return i.Status == types.InsightStatusValuePassing }

// UpgradeInsights are as of EKS's last check.
func (p *ControlPlane) UpgradeInsights(ctx context.Context, account aws.Config) (insights []Insight, _ error) {
	input := &awseks.ListInsightsInput{ClusterName: &p.Name, Filter: &types.InsightsFilter{Categories: []types.Category{types.CategoryUpgradeReadiness}}}
	listed, err := awsapi.List(ctx, "the insights of EKS cluster "+p.Name, awseks.NewListInsightsPaginator(awseks.NewFromConfig(account), input),
		func(page *awseks.ListInsightsOutput) []types.InsightSummary { return page.Insights })
	for _, found := range listed {
		insight := Insight{Name: aws.ToString(found.Name), Version: aws.ToString(found.KubernetesVersion), Status: types.InsightStatusValueUnknown}
		if status := found.InsightStatus; status != nil {
			insight.Status, insight.Reason = status.Status, fault.Shorten(aws.ToString(status.Reason), longestRemark)
		}
		insights = append(insights, insight)
	}
	return insights, err
}
