# A member is a volume and a DNS name; its machine is disposable. An update replaces no machine: end them one at a time.
# {{ $zones := slice .Values.availability_zones 0 3 }}
# {{ $domain := printf "etcd.%s.internal" .Cluster.LocalID }}
AWSTemplateFormatVersion: "2010-09-09"
Description: etcd for Kubernetes cluster {{ .Cluster.LocalID }}

Resources:
  Names:
    Type: AWS::Route53::HostedZone
    Properties:
      Name: {{ $domain }}
      VPCs:
        - {VPCId: "{{ .Cluster.ConfigItems.vpc_id }}", VPCRegion: !Ref "AWS::Region"}

  SecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: etcd, whose clients and peers need certificates
      VpcId: "{{ .Cluster.ConfigItems.vpc_id }}"
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 2379, ToPort: 2380, CidrIp: "{{ .Values.vpc_ipv4_cidr }}"}

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: ec2.amazonaws.com}, Action: "sts:AssumeRole"}
      Policies:
        - PolicyName: member
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: s3:GetObject
                Resource: !Sub arn:${AWS::Partition}:s3:::cluster-lifecycle-manager-${AWS::AccountId}-${AWS::Region}/{{ .Cluster.LocalID }}/etcd/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:{{ .Secrets.etcd_ca.Name }}-??????
              - Effect: Allow
                Action: ec2:AttachVolume
                Resource: "*"
                Condition:
                  StringEquals: {"aws:ResourceTag/component": etcd-cluster}
              - Effect: Allow
                Action: route53:ChangeResourceRecordSets
                Resource: !Sub arn:${AWS::Partition}:route53:::hostedzone/${Names}

  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties:
      Roles: [!Ref Role]

# {{ range $zone := $zones }}{{ $id := azID $zone }}{{ $name := printf "%s.%s" $zone $domain }}
  Volume{{ $id }}:
    Type: AWS::EC2::Volume
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Metadata:
      cfn-lint: {config: {ignore_checks: [W3010]}} # The zone is written out by the template, not by hand.
    Properties:
      AvailabilityZone: {{ $zone }}
      VolumeType: gp3
      Size: 20
      Encrypted: true

  Template{{ $id }}:
    Type: AWS::EC2::LaunchTemplate
    Properties:
      LaunchTemplateData:
        ImageId: "{{ $.Cluster.ConfigItems.etcd_image }}"
        InstanceType: "{{ $.Cluster.ConfigItems.etcd_instance_type }}"
        IamInstanceProfile: {Name: !Ref Profile}
        SecurityGroupIds: [!Ref SecurityGroup]
        MetadataOptions: {HttpTokens: required}
        UserData:
          Fn::Base64: !Sub |
            #!/bin/bash
            set -euo pipefail
            umask 077
            export AWS_DEFAULT_REGION=${AWS::Region}
            aws s3 cp {{ $.Values.S3GeneratedFilesPath }} - | tar -xz -C /
            aws secretsmanager get-secret-value --secret-id {{ $.Secrets.etcd_ca.Name }} --query SecretString --output text |
              jq -j .private_key > /etc/kubernetes/pki/etcd/ca.key

            until aws ec2 attach-volume --volume-id ${Volume{{ $id }}} --instance-id "$(ec2metadata --instance-id)" --device /dev/sdf; do sleep 10; done
            disk=/dev/disk/by-id/nvme-Amazon_Elastic_Block_Store_$(tr -d - <<< ${Volume{{ $id }}})
            until [ -e $disk ]; do sleep 1; done
            blkid $disk || mkfs.ext4 $disk
            mkdir -p /var/lib/etcd
            echo "$disk /var/lib/etcd ext4 defaults 0 2" >> /etc/fstab
            mount /var/lib/etcd

            record="{Name={{ $name }},Type=A,TTL=10,ResourceRecords=[{Value=$(ec2metadata --local-ipv4)}]}"
            aws route53 change-resource-record-sets --hosted-zone-id ${Names} --change-batch "Changes=[{Action=UPSERT,ResourceRecordSet=$record}]"

            cat > /etc/kubernetes/kubeadm.yaml <<END
            apiVersion: kubeadm.k8s.io/v1beta4
            kind: ClusterConfiguration
            kubernetesVersion: {{ $.Cluster.ConfigItems.kubernetes_version }}
            etcd:
              local:
                serverCertSANs: [{{ $name }}]
                peerCertSANs: [{{ $name }}]
                extraArgs:
                  - {name: name, value: {{ $zone }}}
                  - {name: initial-advertise-peer-urls, value: "https://{{ $name }}:2380"}
                  - {name: initial-cluster, value: "{{ range $i, $peer := $zones }}{{ if $i }},{{ end }}{{ $peer }}=https://{{ $peer }}.{{ $domain }}:2380{{ end }}"}
            END
            for phase in "certs etcd-server" "certs etcd-peer" "certs etcd-healthcheck-client" "etcd local"; do
              kubeadm init phase $phase --config /etc/kubernetes/kubeadm.yaml
            done
            mkdir -p /etc/systemd/system/kubelet.service.d
            cat > /etc/systemd/system/kubelet.service.d/20-standalone.conf <<END
            [Service]
            ExecStart=
            ExecStart=/usr/bin/kubelet --address=127.0.0.1 --pod-manifest-path=/etc/kubernetes/manifests --cgroup-driver=systemd
            END

            # The certificates last a year. etcd reads them anew for each connection, so it needs no restart.
            cat > /etc/systemd/system/renew-certificates.service <<END
            [Service]
            Type=oneshot
            ExecStart=/usr/bin/env kubeadm certs renew etcd-server --config /etc/kubernetes/kubeadm.yaml
            ExecStart=/usr/bin/env kubeadm certs renew etcd-peer --config /etc/kubernetes/kubeadm.yaml
            ExecStart=/usr/bin/env kubeadm certs renew etcd-healthcheck-client --config /etc/kubernetes/kubeadm.yaml
            END
            cat > /etc/systemd/system/renew-certificates.timer <<END
            [Timer]
            OnCalendar=monthly
            RandomizedDelaySec=1d
            Persistent=true
            [Install]
            WantedBy=timers.target
            END
            systemctl daemon-reload
            systemctl restart kubelet
            systemctl enable --now renew-certificates.timer

  Member{{ $id }}:
    Type: AWS::AutoScaling::AutoScalingGroup
    Properties:
      MinSize: "1"
      MaxSize: "1"
      VPCZoneIdentifier: [{{ index $.Values.subnets $zone }}]
      LaunchTemplate:
        LaunchTemplateId: !Ref Template{{ $id }}
        Version: !GetAtt Template{{ $id }}.LatestVersionNumber
      Tags:
        - {Key: Name, Value: "{{ $name }}", PropagateAtLaunch: true}
# {{ end }}
