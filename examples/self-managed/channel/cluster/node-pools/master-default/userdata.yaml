#cloud-config
# {{ $items := .NodePool.ConfigItems }}
write_files:
  - path: /etc/default/kubelet
    content: |
      KUBELET_EXTRA_ARGS=--cloud-provider=external --node-labels=node.kubernetes.io/node-pool={{ .NodePool.Name }},node.kubernetes.io/role=master,lifecycle-status=ready --register-with-taints=node-role.kubernetes.io/control-plane:NoSchedule

  - path: /etc/kubernetes/kubeadm.yaml
    permissions: "0600"
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: InitConfiguration
      bootstrapTokens:
        - {token: JOIN_TOKEN, ttl: 0s}
      ---
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: ClusterConfiguration
      clusterName: {{ .Cluster.LocalID }}
      kubernetesVersion: {{ $items.kubernetes_version }}
      controlPlaneEndpoint: {{ index (extractEndpointHosts .Cluster.APIServerURL) 0 }}:6443
      networking:
        podSubnet: {{ $items.pod_cidr }}
        serviceSubnet: {{ $items.service_cidr }}
      etcd:
        external:
          caFile: /etc/kubernetes/pki/etcd/ca.crt
          certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
          keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
          endpoints:
          {{- range slice .Values.availability_zones 0 3 }}
            - https://{{ . }}.etcd.{{ $.Cluster.LocalID }}.internal:2379
          {{- end }}

  - path: /usr/local/sbin/start-master
    permissions: "0700"
    content: |
      #!/bin/bash
      set -euo pipefail
      umask 077
      export AWS_DEFAULT_REGION={{ .Cluster.Region }}
      cd /etc/kubernetes
      aws s3 cp {{ .Values.S3GeneratedFilesPath }} - | tar -xz -C /
      for file in $(find . -name '*.enc'); do
        aws kms decrypt --ciphertext-blob "fileb://$file" --query Plaintext --output text | base64 -d > "${file%.enc}"
      done
      sed -i "s/JOIN_TOKEN/$(cat tokens/join)/" kubeadm.yaml
      kubeadm init phase certs apiserver-etcd-client
      # The masters share their authorities and etcd, so each initialises as if it were the first.
      # kubeadm can give up before the load balancer finds this master healthy (kubernetes/kubeadm#3294). A reset would
      # delete the authorities and stop the API server, so the next attempt accepts what the last has left running.
      leftovers=Port-6443,Port-10250,Port-10257,Port-10259
      for component in kube-apiserver kube-controller-manager kube-scheduler; do
        leftovers+=,FileAvailable--etc-kubernetes-manifests-$component.yaml
      done
      until kubeadm init --config kubeadm.yaml --node-name "$(ec2metadata --local-hostname)" --skip-token-print --ignore-preflight-errors "$leftovers"; do
        sleep 10
      done
      touch renewed
      systemctl enable --now renew-certificates.timer

  # With kubeadm.yaml, which calls etcd external, kubeadm would pass over the API server's certificate for etcd.
  - path: /etc/kubernetes/renewal.yaml
    content: |
      apiVersion: kubeadm.k8s.io/v1beta4
      kind: ClusterConfiguration
      kubernetesVersion: {{ $items.kubernetes_version }}

  - path: /usr/local/sbin/renew-certificates
    permissions: "0700"
    content: |
      #!/bin/bash
      set -euo pipefail
      cd /etc/kubernetes
      # The certificates last a year.
      [ -z "$(find renewed -mtime -180)" ] || exit 0
      kubeadm certs renew all --config renewal.yaml
      # They are read at the start, and the kubelet starts a container again when it ends.
      for component in kube-apiserver kube-controller-manager kube-scheduler; do
        pkill --full "^$component "
      done
      touch renewed

  - path: /etc/systemd/system/renew-certificates.service
    content: |
      [Service]
      Type=oneshot
      ExecStart=/usr/local/sbin/renew-certificates

  # The delay keeps the masters from restarting together.
  - path: /etc/systemd/system/renew-certificates.timer
    content: |
      [Timer]
      OnCalendar=weekly
      RandomizedDelaySec=6d
      Persistent=true
      [Install]
      WantedBy=timers.target

runcmd:
  - /usr/local/sbin/start-master
