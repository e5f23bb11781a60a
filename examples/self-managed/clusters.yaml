# Works in the sandbox as it is. README.md lists what to change for AWS.
clusters:
  - id: aws:123456789012:eu-central-1:demo
    alias: demo
    local_id: demo
    infrastructure_account: aws:123456789012
    region: eu-central-1
    provider: aws
    api_server_url: https://demo.sandbox.test
    channel: stable
    environment: test
    criticality_level: 1
    lifecycle_status: requested
    config_items:
      node_image: ami-0123456789abcdef0
      etcd_image: ami-0123456789abcdef0
    node_pools:
      - name: master
        profile: master-default
        instance_types: [m5.large]
        discount_strategy: none
        min_size: 2
        max_size: 2
      - name: general
        profile: worker-default
        instance_types: [m5.large, m5a.large]
        discount_strategy: none
        min_size: 2
        max_size: 10
      - name: zonal
        profile: worker-default
        instance_types: [m5.xlarge]
        discount_strategy: none
        min_size: 3
        max_size: 9
        config_items:
          group_per_zone: "true"
