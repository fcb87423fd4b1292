# Generated from the chart by "npm run generate". See docs/install.md.
# For kube-scheduler's --config, with kubeadm's paths.
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: /etc/kubernetes/scheduler.conf
percentageOfNodesToScore: 100
extenders:
  - urlPrefix: https://past-operator.past-system.svc:8443
    filterVerb: filter
    prioritizeVerb: prioritize
    bindVerb: bind
    weight: 121
    nodeCacheCapable: true
    ignorable: true
    httpTimeout: 1s
    enableHTTPS: true
    tlsConfig:
      serverName: past-operator.past-system.svc
      caFile: /etc/kubernetes/past/ca.crt
      certFile: /etc/kubernetes/past/tls.crt
      keyFile: /etc/kubernetes/past/tls.key
