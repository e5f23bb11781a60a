# The subnets of all zones go by the name "*".
# {{ $zones := split "*" "," }}
# {{ if eq .NodePool.ConfigItems.group_per_zone "true" }}{{ $zones = .Values.availability_zones }}{{ end }}
AWSTemplateFormatVersion: "2010-09-09"
Description: Worker pool {{ .NodePool.Name }} of {{ .Cluster.LocalID }}

Resources:
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: "{{ .NodePool.ConfigItems.node_image }}"
        InstanceType: "{{ .NodePool.InstanceType }}"
        UserData: "{{ .Values.UserData }}"
        IamInstanceProfile:
          Name: !ImportValue "{{ .Cluster.LocalID }}:WorkerProfile"
        SecurityGroupIds:
          - !ImportValue "{{ .Cluster.LocalID }}:NodeSecurityGroup"
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeType: gp3, VolumeSize: {{ .NodePool.ConfigItems.root_volume_gib }}, Encrypted: true}

  # No UpdatePolicy, as Slipway drains and replaces the nodes. No DesiredCapacity, as an update would reset it.
# {{ range $zones }}
  Group{{ if ne . "*" }}{{ azID . }}{{ end }}:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: "{{ asgSize $.NodePool.MinSize (len $zones) }}"
      MaxSize: "{{ asgSize $.NodePool.MaxSize (len $zones) }}"
      VPCZoneIdentifier: [{{ or (index $.Values.node_subnets .) (index $.Values.subnets .) }}]
      MixedInstancesPolicy:
        InstancesDistribution:
          OnDemandPercentageAboveBaseCapacity: {{ if $.NodePool.IsSpot }}0{{ else }}100{{ end }}
          SpotAllocationStrategy: price-capacity-optimized
        LaunchTemplate:
          LaunchTemplateSpecification:
            LaunchTemplateId: !Ref LaunchTemplate
            Version: !GetAtt LaunchTemplate.LatestVersionNumber
          Overrides:
          {{- range $.NodePool.InstanceTypes }}
            - InstanceType: "{{ . }}"
          {{- end }}
      Tags:
        - {Key: Name, Value: "{{ $.Cluster.LocalID }}-{{ $.NodePool.Name }}", PropagateAtLaunch: true}
        - {Key: k8s.io/cluster-autoscaler/enabled, Value: "true", PropagateAtLaunch: false}
# {{ end }}
