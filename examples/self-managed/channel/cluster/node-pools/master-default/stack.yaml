AWSTemplateFormatVersion: "2010-09-09"
Description: Master pool {{ .NodePool.Name }} of {{ .Cluster.LocalID }}

Resources:
  LaunchTemplate:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: "{{ .NodePool.ConfigItems.node_image }}"
        InstanceType: "{{ .NodePool.InstanceType }}"
        UserData: "{{ .Values.UserData }}"
        IamInstanceProfile:
          Name: !ImportValue "{{ .Cluster.LocalID }}:MasterProfile"
        SecurityGroupIds:
          - !ImportValue "{{ .Cluster.LocalID }}:NodeSecurityGroup"
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeType: gp3, VolumeSize: {{ .NodePool.ConfigItems.root_volume_gib }}, Encrypted: true}

  # No UpdatePolicy, as Slipway drains and replaces the nodes. No DesiredCapacity, as an update would reset it.
  Group:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: "{{ .NodePool.MinSize }}"
      MaxSize: "{{ .NodePool.MaxSize }}"
      VPCZoneIdentifier: [{{ index .Values.node_subnets "*" }}]
      LaunchTemplate:
        LaunchTemplateId: !Ref LaunchTemplate
        Version: !GetAtt LaunchTemplate.LatestVersionNumber
      TargetGroupARNs:
        - !ImportValue "{{ .Cluster.LocalID }}:PublicTargets"
        - !ImportValue "{{ .Cluster.LocalID }}:NodeTargets"
      Tags:
        - {Key: Name, Value: "{{ .Cluster.LocalID }}-{{ .NodePool.Name }}", PropagateAtLaunch: true}
