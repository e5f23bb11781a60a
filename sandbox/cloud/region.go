package cloud

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	elb "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancing"
	elbv2 "github.com/aws/aws-sdk-go-v2/service/elasticloadbalancingv2"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/slipway-dev/slipway/sandbox/calllog"
	"github.com/slipway-dev/slipway/sandbox/cloud/balancing"
	"github.com/slipway-dev/slipway/sandbox/cloud/eks"
	"github.com/slipway-dev/slipway/sandbox/cloud/moto"
	"github.com/slipway-dev/slipway/sandbox/cloud/query"
	"github.com/slipway-dev/slipway/sandbox/cloud/resources"
	"github.com/slipway-dev/slipway/sandbox/cloud/scaling"
	"github.com/slipway-dev/slipway/sandbox/cloud/serverless"
	"github.com/slipway-dev/slipway/sandbox/cloud/stacks"
)

// region is our own services in one account and region.
type region struct {
	compute *compute
	scaling *scaling.Service
	stacks  *stacks.Service
	eks     *eks.Service
	lambda  *serverless.Service
	// The query services' actions.
	autoscaling, cloudformation, targets query.Actions
}

func (r *region) handler(call calllog.Call) http.Handler {
	switch {
	case call.Service == "cloudformation":
		return r.cloudformation
	case call.Service == "autoscaling":
		return r.autoscaling
	case call.Service == "eks":
		return r.eks
	case call.Service == "lambda":
		return r.lambda
	case asksForImageParameter(call):
		return r.imageParameter(call.Resource)
	case call.Service == "elasticloadbalancing" && r.targets[call.Action] != nil:
		return r.targets
	}
	return nil
}

func (c *Cloud) allRegions() []*region {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.regions))
}

func (c *Cloud) region(scope query.Scope) *region {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.regions[scope] == nil {
		c.regions[scope] = c.newRegion(scope)
	}
	return c.regions[scope]
}

func (c *Cloud) newRegion(scope query.Scope) *region {
	config, options := c.internalConfig(scope), c.options
	ec2Client, kmsClient := ec2.NewFromConfig(config), kms.NewFromConfig(config)
	world := balancers{&c.fleet, elb.NewFromConfig(config), elbv2.NewFromConfig(config)}
	targets := balancing.New(world, options.Transition, options.Deregistration)
	eksTransition := cmp.Or(options.EKSTransition, options.Transition)
	r := &region{
		compute: &compute{scope: scope, client: ec2Client, fleet: &c.fleet, faults: &c.faults},
		eks:     eks.New(c.ctx, scope, options.CA.PEM, eksTransition, c.fleet.announce),
	}
	r.scaling = scaling.New(scaling.Config{Scope: scope, Compute: r.compute, Balancers: targets, Transition: options.Transition, Settling: options.Settling, PageSize: options.PageSize})
	r.compute.lost, r.compute.images = r.scaling.Lost, r.eks.Images
	nodes := func(cluster string) resources.Nodes { return c.nodesOf(scope, cluster) }
	planes := resources.Clusters{EKS: r.eks, EC2: ec2Client, Nodes: nodes, Transition: options.Transition}
	planes.EndAutoMode = r.compute.endAutoMode
	managed := resources.NodeGroups{EKS: r.eks, Scaling: r.scaling, EC2: ec2Client, Nodes: nodes, Transition: options.Transition}
	r.eks.Planes, r.eks.Machines = planes, managed
	r.eks.Addons.Transition, r.eks.Addons.HasNodes = eksTransition, c.hasNodes
	r.eks.Unspread = younger(iam.NewFromConfig(config), options.Settling)
	eksClient := awseks.NewFromConfig(config, func(o *awseks.Options) { o.HTTPClient = handlerClient{r.eks} })
	r.lambda = serverless.New(scope, fetcher(s3.NewFromConfig(config)))
	r.stacks = stacks.New(c.ctx, stacks.Config{
		Scope: scope, Transition: options.Transition, PageSize: options.PageSize, Changed: c.fleet.announce, Fetch: fetcher(s3.NewFromConfig(config)),
		Parameter: r.parameterReader(ssm.NewFromConfig(config)), Secret: secretReader(secretsmanager.NewFromConfig(config)),
		Lags:           func() bool { return options.Lag > 0 || c.faults.stacksLag(scope.Account) },
		ChangeSetDelay: func() time.Duration { return c.faults.changeSetDelay(scope.Account) },
		Intercept: func(ctx context.Context, stack, resource string, phase stacks.Phase) error {
			return c.faults.intercept(ctx, scope.Account, stack, resource, phase)
		},
		Providers: r.lambda.With(resources.Strict(map[string]stacks.Provider{
			"AWS::AutoScaling::AutoScalingGroup":        resources.Group(r.scaling),
			"AWS::AutoScaling::LifecycleHook":           resources.LifecycleHook(r.scaling),
			"AWS::AutoScaling::WarmPool":                resources.WarmPool(r.scaling),
			"AWS::EC2::LaunchTemplate":                  resources.LaunchTemplate(ec2Client),
			"AWS::EC2::SecurityGroup":                   resources.SecurityGroup(ec2Client),
			"AWS::EC2::Subnet":                          resources.Subnet(ec2Client),
			"AWS::EC2::VPC":                             resources.VPC(ec2Client),
			"AWS::EC2::Volume":                          resources.Volume(ec2Client),
			"AWS::EKS::AccessEntry":                     resources.AccessEntry(eksClient),
			"AWS::EKS::Addon":                           resources.Addon(r.eks.Addons),
			"AWS::EKS::Cluster":                         resources.Cluster(planes),
			"AWS::EKS::Nodegroup":                       resources.NodeGroup(managed),
			"AWS::EKS::PodIdentityAssociation":          resources.PodIdentityAssociation(eksClient),
			"AWS::ElasticLoadBalancing::LoadBalancer":   resources.ClassicLoadBalancer(world.classic),
			"AWS::ElasticLoadBalancingV2::LoadBalancer": resources.LoadBalancer(world.modern),
			"AWS::ElasticLoadBalancingV2::TargetGroup":  resources.TargetGroup(world.modern),
			"AWS::KMS::Alias":                           resources.Alias(kmsClient),
			"AWS::KMS::Key":                             resources.Key(kmsClient),
			"AWS::S3::Bucket":                           resources.Bucket(s3.NewFromConfig(config)),
			"AWS::SNS::Topic":                           resources.Topic(scope),
			"AWS::SQS::Queue":                           resources.Queue(sqs.NewFromConfig(config), scope),
			"AWS::SSM::Parameter":                       resources.Parameter(ssm.NewFromConfig(config)),
		})),
	})
	r.autoscaling, r.cloudformation, r.targets = r.scaling.Actions(), r.stacks.Actions(), targets.Actions()
	if c.ctx.Err() == nil {
		c.workers.Go(func() {
			r.scaling.Run(c.ctx)
			r.stacks.Wait()
		})
	}
	return r
}

// younger tells the roles that were made less than that long ago.
func younger(client *iam.Client, age time.Duration) func(context.Context, string) bool {
	return func(ctx context.Context, role string) bool {
		if age == 0 {
			return false
		}
		out, err := client.GetRole(ctx, &iam.GetRoleInput{RoleName: &role})
		return err == nil && time.Since(*out.Role.CreateDate) < age
	}
}

// internalConfig is for what AWS does on a client's behalf: it goes straight to moto, past the log and the rules.
func (c *Cloud) internalConfig(scope query.Scope) aws.Config {
	config := c.Config(scope.Account)
	config.Region, config.HTTPClient = scope.Region, motoClient{c.moto, scope.Account}
	config.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	return config
}

type motoClient struct {
	server  *moto.Server
	account string
}

func (m motoClient) Do(r *http.Request) (*http.Response, error) {
	return m.server.Do(r, m.account, credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))[3])
}

// handlerClient calls one of our own services, past the log and the rules.
type handlerClient struct{ http.Handler }

func (h handlerClient) Do(r *http.Request) (*http.Response, error) {
	if r.Body == nil {
		r.Body = http.NoBody
	}
	answer := httptest.NewRecorder()
	h.ServeHTTP(answer, r)
	return answer.Result(), nil
}

func fetcher(client *s3.Client) func(context.Context, string, string) ([]byte, error) {
	return func(ctx context.Context, bucket, key string) ([]byte, error) {
		object, err := client.GetObject(ctx, &s3.GetObjectInput{Bucket: &bucket, Key: &key})
		if err != nil {
			return nil, resources.Plain(err)
		}
		defer object.Body.Close()
		return io.ReadAll(object.Body)
	}
}

// balancers is balancing.World on moto.
type balancers struct {
	*fleet
	classic *elb.Client
	modern  *elbv2.Client
}

func (b balancers) Port(ctx context.Context, balancer string) (int32, error) {
	if !balancing.IsTargetGroup(balancer) {
		_, err := b.classic.DescribeLoadBalancers(ctx, &elb.DescribeLoadBalancersInput{LoadBalancerNames: []string{balancer}})
		return 0, resources.Plain(err)
	}
	out, err := b.modern.DescribeTargetGroups(ctx, &elbv2.DescribeTargetGroupsInput{TargetGroupArns: []string{balancer}})
	if err != nil {
		return 0, resources.Plain(err)
	}
	return aws.ToInt32(out.TargetGroups[0].Port), nil
}
