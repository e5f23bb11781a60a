# The grants that no end-to-end test uses, and why each is needed. e2e/deployed fails on any other.
# roles are functions, or "workload" for workload-role.yaml; left out, it means all. resource is a part of the grant's ARN.

# AWS makes these calls in the role's name.
- actions: [logs:CreateLogStream, logs:PutLogEvents]
  reason: Lambda writes the function's output to its log group.
- actions: [dynamodb:DescribeStream, dynamodb:GetShardIterator, dynamodb:GetRecords, dynamodb:ListStreams]
  roles: [trigger, channel-sync]
  reason: Lambda polls the table's stream.
- actions: [sqs:SendMessage]
  roles: [trigger]
  reason: Lambda sends a batch that keeps failing to the dead-letter queue.
- actions: [cloudformation:BatchDescribeTypeConfigurations, cloudformation:DetectStackResourceDrift]
  roles: [workload]
  reason: CloudFormation calls them while it detects drift.
- actions: [eks:CreatePodIdentityAssociation, eks:UpdatePodIdentityAssociation, eks:DeletePodIdentityAssociation, iam:GetRole, iam:PassRole]
  roles: [workload]
  reason: EKS needs them to give an add-on its roles.

# These are for the command line, whose calls are not a function's.
- actions: [ec2:DescribeRegions, eks:ListClusters]
  roles: [workload]
  reason: The command discover makes them in the role that --assumed-role names.

# These are checked as part of another call.
- actions: [s3:ListBucket]
  resource: slipway-snapshots
  reason: Without it, S3 reports a missing object as denied.
- actions: [cloudformation:SetStackPolicy, cloudformation:TagResource, cloudformation:UntagResource]
  roles: [workload]
  reason: Stacks are created and updated with tags, and some with a stack policy.
- actions: [secretsmanager:TagResource]
  roles: [workload, generate-secrets]
  reason: Secrets are created with tags, and a cluster that joins a shared one adds its own.

# These are for settings that not every function meets in the tests.
- actions: [kms:Decrypt]
  reason: Every step that renders decrypts the config items, and any secret may have a key of its own.
- actions: [secretsmanager:GetSecretValue]
  resource: slipway/roots
  reason: Every step that reaches an API server reads caSecret.
- actions: [secretsmanager:GetSecretValue]
  resource: slipway/tokens/
  reason: Every step that reaches an API server reads the token, unless that server takes a client certificate.
- actions: [secretsmanager:GetSecretValue, secretsmanager:DescribeSecret]
  resource: slipway/groups/
  reason: Any template may read a secret that clusters share, and the API server's credentials may be one.
- actions: [secretsmanager:CreateSecret, secretsmanager:PutSecretValue]
  roles: [generate-secrets]
  reason: A shared secret is made by its first cluster, and renewed by any.
- actions: [secretsmanager:UntagResource, secretsmanager:DeleteSecret]
  roles: [delete-leftovers]
  reason: A cluster leaves a shared secret, and the last one deletes it.
- actions: [secretsmanager:RestoreSecret]
  roles: [workload, generate-secrets, delete-leftovers]
  reason: A cluster that is made again, or joins a group, takes back a secret that is scheduled for deletion.

# These are for the rarer turns of a run. The tests in functions/ take them in virtual time, where no call is recorded.
- actions: [states:DescribeExecution]
  reason: Whoever starts a run or a rollout asks whether an execution of that name, or the lock's owner, has ended.
- actions: [states:StartExecution]
  roles: [rollout, sweep]
  resource: slipway-rollout
  reason: A rollout moves to a new execution before its history is full, and the sweep restarts one that has died.
- actions: [s3:GetObject]
  roles: [sweep]
  resource: /rosters/
  reason: The sweep of more than 100 clusters reads which of them a rollout is updating, so that it need not list them all.
- actions: [sns:Publish, events:PutEvents]
  roles: [begin, registry-api, sweep]
  reason: They announce a run that has died or stalled, and a record that is rejected.
- actions: [dynamodb:DeleteItem]
  roles: [finish, trigger, sweep, plan]
  reason: They take a cluster out of the queue when there is room for its run.
- actions: [dynamodb:DeleteItem]
  roles: [registry-api, registry-sync, channel-sync]
  reason: They delete records, the aliases that those held, notices, and channels that no cluster names.
- actions: [dynamodb:ConditionCheckItem]
  roles: [stacks]
  reason: A shared etcd stack passes to another cluster only while its keeper is idle.

# These are for what the example channels do not make.
- actions: [dynamodb:Query]
  roles: [plan-proposal]
  reason: A proposed template may read the account's other clusters.
- actions: [s3:GetObject, s3:PutObject]
  resource: /parts/
  reason: The files of add-ons are stored apart from their snapshot, and any step that checks the channel may read them.
- actions: [ecr:GetAuthorizationToken, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
  roles: [channel-sync]
  reason: A chart may be in ECR, whose registry checks the last two when the token is used.
- actions: [autoscaling:DescribeScalingActivities]
  roles: [workload]
  reason: A roll says why a group launches no instance.
- actions: [ec2:DescribeLaunchTemplates]
  roles: [workload]
  reason: A roll resolves the versions $Latest and $Default.
- actions:
    - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
    - elasticloadbalancing:DescribeInstanceHealth
    - elasticloadbalancing:RegisterInstancesWithLoadBalancer
    - elasticloadbalancing:RegisterTargets
  roles: [workload]
  reason: A roll takes nodes out of classic load balancers too, and puts back the nodes that it gives up on.
- actions: [ec2:DeleteLaunchTemplate, iam:GetInstanceProfile, iam:RemoveRoleFromInstanceProfile, iam:DeleteInstanceProfile]
  roles: [workload]
  reason: Decommissioning deletes the launch templates and instance profiles that Karpenter has made.
- actions: [ec2:DeleteNetworkInterface, ec2:DeleteSecurityGroup, ec2:DeleteVolume, elasticloadbalancing:DeleteLoadBalancer, elasticloadbalancing:DeleteTargetGroup]
  roles: [workload]
  reason: Decommissioning deletes what the cluster's controllers have left.
