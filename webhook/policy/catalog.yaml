# The bundled accelerator catalog. An AcceleratorCatalog in the policy folder extends it.
#
# memory is the size a card is sold as, usableMemory what its driver reports. A model has labels only for the platforms
# on which they are known, and sizes only where they are known. docs/reference/catalog.md names the sources.
#
# The platforms are in order of preference, those that an autoscaler can provision for first. A cluster shows that it is
# on one by any of its `marks`: a node's label, the start of a node's name, or an API group.
platforms:
  # Its admission asks for one model, in the nodeSelector.
  gke-autopilot:
    marks: {namePrefix: gk3-}
    labelsOf: gke
    lacks: [P4, P100, V100]
    needsSelector: true
    modelLabel: cloud.google.com/gke-accelerator
    partitionLabel: cloud.google.com/gke-gpu-partition-size
    sharingLabel: cloud.google.com/gke-gpu-sharing-strategy
  gke:
    marks: {labels: [cloud.google.com/gke-nodepool, cloud.google.com/gke-os-distribution]}
    modelLabel: cloud.google.com/gke-accelerator
    partitionLabel: cloud.google.com/gke-gpu-partition-size
    sharingLabel: cloud.google.com/gke-gpu-sharing-strategy
  eks-auto:
    marks: {labels: [eks.amazonaws.com/compute-type=auto, eks.amazonaws.com/nodeclass, eks.amazonaws.com/instance-family]}
    modelLabel: eks.amazonaws.com/instance-gpu-name
    memoryLabel: eks.amazonaws.com/instance-gpu-memory
  karpenter:
    marks: {labels: [karpenter.k8s.aws/ec2nodeclass, karpenter.k8s.aws/instance-family], apiGroup: karpenter.k8s.aws}
    modelLabel: karpenter.k8s.aws/instance-gpu-name
    memoryLabel: karpenter.k8s.aws/instance-gpu-memory
  # Node auto-provisioning. Its model label is cut from the VM size's name, so some sizes lack it and some cards share
  # it. Models are therefore selected by the size itself.
  aks:
    marks: {labels: [karpenter.azure.com/sku-name], apiGroup: karpenter.azure.com}
    modelLabel: karpenter.azure.com/sku-gpu-name
    instanceTypeLabel: karpenter.azure.com/sku-name
    instanceTypesOf: azure
    tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
  eks:  # The admin sets these labels. The keys, the values and the taints that mirror them are Flyte's.
    modelLabel: k8s.amazonaws.com/accelerator
    partitionLabel: k8s.amazonaws.com/gpu-partition-size
    labelsAreTaints: true
  # On these two, the instance type is all that Cluster Autoscaler knows of the model of a pool at zero.
  eks-node-groups:
    marks: {labels: [eks.amazonaws.com/nodegroup, eks.amazonaws.com/compute-type, alpha.eksctl.io/nodegroup-name]}
    modelLabel: nvidia.com/gpu.product
    instanceTypeLabel: node.kubernetes.io/instance-type
    instanceTypesOf: aws
    tolerations: [{key: k8s.amazonaws.com/accelerator, operator: Exists, effect: NoSchedule}]
  aks-node-pools:
    marks: {labels: [kubernetes.azure.com/cluster, kubernetes.azure.com/agentpool]}
    modelLabel: nvidia.com/gpu.product
    instanceTypeLabel: node.kubernetes.io/instance-type
    instanceTypesOf: azure
    alsoInLowerCase: true
    tolerations: [{key: sku, operator: Equal, value: gpu, effect: NoSchedule}]
  nvidia:  # GPU Feature Discovery
    modelLabel: nvidia.com/gpu.product
# Under `labels`, a list is the values of the platform's modelLabel, and a map is the labels in full.
# `instanceTypes` are those with whole cards of the model. Only a cloud that no platform selects by has patterns.
# Smallest first within each vendor: this is the order of preference unless `available` gives another.
models:
  K80:
    resource: nvidia.com/gpu
    rayType: K80
    labels:
      eks: [nvidia-tesla-k80]
  M60:
    resource: nvidia.com/gpu
    labels:
      eks: [nvidia-tesla-m60]
  A100G:  # Only Flyte has this name.
    resource: nvidia.com/gpu
    byNameOnly: true
    labels:
      eks: [nvidia-a100g]
  P4:
    resource: nvidia.com/gpu
    memory: 8GB
    usableMemory: 7680Mi
    rayType: P4
    labels:
      nvidia: [Tesla-P4]
      gke: [nvidia-tesla-p4]
      eks: [nvidia-tesla-p4]
  T4:
    resource: nvidia.com/gpu
    memory: 16GB
    usableMemory: 15360Mi
    rayType: T4
    labels:
      nvidia: [Tesla-T4]
      gke: [nvidia-tesla-t4]
      eks: [nvidia-tesla-t4]
      karpenter: [t4]
      eks-auto: [t4]
    instanceTypes:
      aws: [g4dn.xlarge, g4dn.2xlarge, g4dn.4xlarge, g4dn.8xlarge, g4dn.12xlarge, g4dn.16xlarge, g4dn.metal]
      azure: [Standard_NC4as_T4_v3, Standard_NC8as_T4_v3, Standard_NC16as_T4_v3, Standard_NC64as_T4_v3]
  T4G:
    resource: nvidia.com/gpu
    memory: 16GB
    rayType: T4G
    byNameOnly: true  # Its machines have Arm processors and no taint that says so.
    labels:
      karpenter: [t4g]
    instanceTypes:
      aws: [g5g.xlarge, g5g.2xlarge, g5g.4xlarge, g5g.8xlarge, g5g.16xlarge, g5g.metal]
  P100:
    resource: nvidia.com/gpu
    memory: 16GB
    usableMemory: 16384Mi
    rayType: P100
    labels:
      nvidia: [Tesla-P100-PCIE-16GB, Tesla-P100-SXM2-16GB]
      gke: [nvidia-tesla-p100]
      eks: [nvidia-tesla-p100]
  V100:
    resource: nvidia.com/gpu
    memory: 16GB
    usableMemory: 16384Mi
    rayType: V100
    aliases: [V100-16G]
    labels:
      nvidia: [Tesla-V100-SXM2-16GB, Tesla-V100-PCIE-16GB, Tesla-V100-FHHL-16GB, Tesla-V100-DGXS-16GB]
      gke: [nvidia-tesla-v100]
      eks: [nvidia-tesla-v100]
    instanceTypes:
      aws: [p3.2xlarge, p3.8xlarge, p3.16xlarge]
      azure: [Standard_NC6s_v3, Standard_NC12s_v3, Standard_NC24s_v3, Standard_NC24rs_v3, Standard_ND40s_v3]
  L4:
    resource: nvidia.com/gpu
    memory: 24GB
    usableMemory: 23034Mi
    rayType: L4
    labels:
      nvidia: [NVIDIA-L4]
      gke: [nvidia-l4]
      eks: [nvidia-l4]
      karpenter: {karpenter.k8s.aws/instance-gpu-name: [l4], karpenter.k8s.aws/instance-gpu-memory: ["22888"]}
      eks-auto: {eks.amazonaws.com/instance-gpu-name: [l4], eks.amazonaws.com/instance-gpu-memory: ["22888"]}
    instanceTypes:
      aws: [g6.xlarge, g6.2xlarge, g6.4xlarge, g6.8xlarge, g6.12xlarge, g6.16xlarge, g6.24xlarge, g6.48xlarge,
        gr6.4xlarge, gr6.8xlarge]
      gcp: [g2-standard-*]
  L4-VWS:
    resource: nvidia.com/gpu
    memory: 24GB
    usableMemory: 23034Mi
    rayType: L4
    byNameOnly: true  # Its machines are billed for a workstation licence.
    labels:
      gke: [nvidia-l4-vws]
      eks: [nvidia-l4-vws]
  A10:
    resource: nvidia.com/gpu
    memory: 24GB
    usableMemory: 23028Mi
    rayType: A10
    labels:
      nvidia: [NVIDIA-A10]
      eks: [nvidia-a10]
    instanceTypes:
      azure: [Standard_NV36ads_A10_v5, Standard_NV36adms_A10_v5, Standard_NV72ads_A10_v5, Standard_NC32ads_A10_v4]
  A10G:
    resource: nvidia.com/gpu
    memory: 24GB
    usableMemory: 23028Mi
    rayType: A10G
    labels:
      nvidia: [NVIDIA-A10G]
      eks: [nvidia-a10g]
      karpenter: [a10g]
      eks-auto: [a10g]
    instanceTypes:
      aws: [g5.xlarge, g5.2xlarge, g5.4xlarge, g5.8xlarge, g5.12xlarge, g5.16xlarge, g5.24xlarge, g5.48xlarge]
  A30:
    resource: nvidia.com/gpu
    memory: 24GB
    usableMemory: 24576Mi
    rayType: A30
    migProfiles: [1g.6gb, 2g.12gb, 4g.24gb]
    labels:
      nvidia: [NVIDIA-A30]
  RTX-PRO-4500:
    resource: nvidia.com/gpu
    memory: 32GB
    rayType: RTX-PRO-4500
    labels:
      karpenter: [rtx-pro-4500]
    instanceTypes:
      aws: [g7.2xlarge, g7.4xlarge, g7.8xlarge, g7.12xlarge, g7.24xlarge, g7.48xlarge]
  V100-32G:
    resource: nvidia.com/gpu
    memory: 32GB
    usableMemory: 32768Mi
    rayType: V100
    labels:
      nvidia: [Tesla-V100-SXM2-32GB, Tesla-V100-PCIE-32GB, Tesla-V100-SXM3-32GB, Tesla-V100-SXM3-32GB-H, Tesla-V100-DGXS-32GB]
      karpenter: {karpenter.k8s.aws/instance-gpu-name: [v100], karpenter.k8s.aws/instance-gpu-memory: ["32768"]}
    instanceTypes:
      aws: [p3dn.24xlarge]
      azure: [Standard_ND40rs_v2]
  A100:
    resource: nvidia.com/gpu
    memory: 40GB
    usableMemory: 40960Mi
    rayType: A100
    aliases: [A100-40G]
    migProfiles: [1g.5gb, 1g.10gb, 2g.10gb, 3g.20gb, 4g.20gb, 7g.40gb]
    missingProfiles: {gke: [1g.10gb, 4g.20gb]}
    labels:
      nvidia: [NVIDIA-A100-SXM4-40GB, NVIDIA-A100-PCIE-40GB]
      gke: [nvidia-tesla-a100]
      eks: [nvidia-tesla-a100]
      karpenter: {karpenter.k8s.aws/instance-gpu-name: [a100], karpenter.k8s.aws/instance-gpu-memory: ["40960"]}
      eks-auto: {eks.amazonaws.com/instance-gpu-name: [a100], eks.amazonaws.com/instance-gpu-memory: ["40960"]}
    instanceTypes:
      aws: [p4d.24xlarge]
      azure: [Standard_ND96asr_v4, Standard_ND112asr_A100_v4, Standard_ND120asr_A100_v4]
      gcp: [a2-highgpu-*, a2-megagpu-*]
  L40:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    rayType: L40
    labels:
      nvidia: [NVIDIA-L40]
  L40S:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    rayType: L40S
    labels:
      nvidia: [NVIDIA-L40S]
      eks: [nvidia-l40s]
      karpenter: [l40s]
      eks-auto: [l40s]
    instanceTypes:
      aws: [g6e.xlarge, g6e.2xlarge, g6e.4xlarge, g6e.8xlarge, g6e.12xlarge, g6e.16xlarge, g6e.24xlarge, g6e.48xlarge]
  A40:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    rayType: A40
    labels:
      nvidia: [NVIDIA-A40]
  L20:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    rayType: L20
    labels:
      nvidia: [NVIDIA-L20]
  # These two have no rayType, as what Ray calls them depends on its version. Their memory is that with ECC on.
  RTX-A6000:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    aliases: [A6000]
    labels:
      nvidia: [NVIDIA-RTX-A6000]
  RTX-6000-Ada:
    resource: nvidia.com/gpu
    memory: 48GB
    usableMemory: 46068Mi
    labels:
      nvidia: [NVIDIA-RTX-6000-Ada-Generation]
  A100-80G:
    resource: nvidia.com/gpu
    memory: 80GB
    usableMemory: 81920Mi
    rayType: A100
    migProfiles: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
    missingProfiles: {gke: [1g.20gb, 4g.40gb]}
    labels:
      nvidia: [NVIDIA-A100-SXM4-80GB, NVIDIA-A100-80GB-PCIe]
      gke: [nvidia-a100-80gb]
      eks: [nvidia-a100-80gb]
      karpenter: {karpenter.k8s.aws/instance-gpu-name: [a100], karpenter.k8s.aws/instance-gpu-memory: ["81920"]}
      eks-auto: {eks.amazonaws.com/instance-gpu-name: [a100], eks.amazonaws.com/instance-gpu-memory: ["81920"]}
    instanceTypes:
      aws: [p4de.24xlarge]
      azure: [Standard_NC24ads_A100_v4, Standard_NC48ads_A100_v4, Standard_NC96ads_A100_v4, Standard_ND96amsr_A100_v4,
        Standard_ND112amsr_A100_v4, Standard_ND120amsr_A100_v4, Standard_ND96ams_A100_v4, Standard_ND96ams_v4,
        Standard_ND96ams_A100_flex_v4, Standard_ND96amsf_A100_v4, Standard_ND96amsrf_A100_v4]
      gcp: [a2-ultragpu-*]
  A800:
    resource: nvidia.com/gpu
    memory: 80GB
    usableMemory: 81920Mi
    rayType: A800
    migProfiles: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
    labels:
      nvidia: [NVIDIA-A800-SXM4-80GB, NVIDIA-A800-80GB-PCIe]
  H100:
    resource: nvidia.com/gpu
    memory: 80GB
    usableMemory: 81559Mi
    rayType: H100
    aliases: [H100-80G, H100-MEGA-80G, H100-MEGA, nvidia-tesla-h100]
    # These names are for only some of the model's nodes. A3 Mega has another network than A3 High.
    variants: {nvidia-h100-mega-80gb: [H100-MEGA, H100-MEGA-80G]}
    migProfiles: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
    missingProfiles: {gke: [4g.40gb]}
    labels:
      nvidia: [NVIDIA-H100-80GB-HBM3, NVIDIA-H100-PCIe]
      gke: [nvidia-h100-80gb, nvidia-h100-mega-80gb]
      eks: [nvidia-h100, nvidia-tesla-h100]
      karpenter: [h100]
      eks-auto: [h100]
    instanceTypes:
      aws: [p5.4xlarge, p5.48xlarge]
      azure: [Standard_ND96isr_H100_v5, Standard_ND96is_H100_v5, Standard_ND96is_noIB_H100_v5,
        Standard_ND96is_flex_H100_v5, Standard_ND96isf_H100_v5, Standard_ND96isrf_H100_v5]
      gcp: [a3-highgpu-*, a3-edgegpu-*, a3-megagpu-*]
  H800:
    resource: nvidia.com/gpu
    memory: 80GB
    usableMemory: 81559Mi
    rayType: H800
    migProfiles: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]
    labels:
      nvidia: [NVIDIA-H800, NVIDIA-H800-PCIe]
  H100-NVL:
    resource: nvidia.com/gpu
    memory: 94GB
    usableMemory: 95830Mi
    rayType: H100
    migProfiles: [1g.12gb, 1g.24gb, 2g.24gb, 3g.47gb, 4g.47gb, 7g.94gb]
    labels:
      nvidia: [NVIDIA-H100-NVL]
    instanceTypes:
      azure: [Standard_NC40ads_H100_v5, Standard_NC80adis_H100_v5]
  H20:
    resource: nvidia.com/gpu
    memory: 96GB
    usableMemory: 97871Mi
    rayType: H20
    labels:
      nvidia: [NVIDIA-H20]
  GH200:
    resource: nvidia.com/gpu
    memory: 96GB
    rayType: GH200
    byNameOnly: true  # Its machines have Arm processors.
    migProfiles: [1g.12gb, 1g.24gb, 2g.24gb, 3g.48gb, 4g.48gb, 7g.96gb]
    labels:
      nvidia: [NVIDIA-GH200-480GB]
  RTX-PRO-6000:
    resource: nvidia.com/gpu
    memory: 96GB
    usableMemory: 97887Mi
    rayType: RTX-PRO-6000
    migProfiles: [1g.24gb, 2g.48gb, 4g.96gb]
    # These machines have a part of a card, under the whole card's label.
    partialInstanceTypes: {gke: [g4-standard-6, g4-standard-12, g4-standard-24]}
    labels:
      nvidia: [NVIDIA-RTX-PRO-6000-Blackwell-Server-Edition]
      gke: [nvidia-rtx-pro-6000]
      eks: [nvidia-rtx-pro-6000]
      karpenter: [rtx-pro-server-6000]
    instanceTypes:
      aws: [g7e.2xlarge, g7e.4xlarge, g7e.8xlarge, g7e.12xlarge, g7e.24xlarge, g7e.48xlarge]
      azure: [Standard_NC144ds_xl_RTXPRO6000BSE_v6, Standard_NC144lds_xl_RTXPRO6000BSE_v6,
        Standard_NC288ds_xl_RTXPRO6000BSE_v6, Standard_NC288lds_xl_RTXPRO6000BSE_v6]
      gcp: [g4-standard-48, g4-standard-96, g4-standard-192, g4-standard-384]
  H200:
    resource: nvidia.com/gpu
    memory: 141GB
    usableMemory: 143771Mi
    rayType: H200
    migProfiles: [1g.18gb, 1g.35gb, 2g.35gb, 3g.71gb, 4g.71gb, 7g.141gb]
    missingProfiles: {gke: [4g.71gb]}
    labels:
      nvidia: [NVIDIA-H200, NVIDIA-H200-NVL]
      gke: [nvidia-h200-141gb]
      eks: [nvidia-h200]
      karpenter: [h200]
      eks-auto: [h200]
    instanceTypes:
      aws: [p5e.48xlarge, p5en.48xlarge]
      azure: [Standard_ND96isr_H200_v5, Standard_ND96is_H200_v5, Standard_ND96isf_H200_v5, Standard_ND96isrf_H200_v5]
      gcp: [a3-ultragpu-*]
  B200:
    resource: nvidia.com/gpu
    memory: 180GB
    usableMemory: 183359Mi
    rayType: B200
    migProfiles: [1g.23gb, 1g.45gb, 2g.45gb, 3g.90gb, 4g.90gb, 7g.180gb]
    missingProfiles: {gke: [4g.90gb]}
    labels:
      nvidia: [NVIDIA-B200]
      gke: [nvidia-b200]
      eks: [nvidia-b200]
      karpenter: [b200]
      eks-auto: [b200]
    instanceTypes:
      aws: [p6-b200.48xlarge]
      gcp: [a4-highgpu-*]
  GB200:
    resource: nvidia.com/gpu
    memory: 186GB
    usableMemory: 189471Mi
    rayType: GB200
    byNameOnly: true  # Its machines have Arm processors.
    migProfiles: [1g.23gb, 1g.47gb, 2g.47gb, 3g.93gb, 4g.93gb, 7g.186gb]
    missingProfiles: {gke: [4g.93gb]}
    labels:
      nvidia: [NVIDIA-GB200]
      gke: [nvidia-gb200]
      eks: [nvidia-gb200]
    tolerations:
      gke: [{key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}]
    instanceTypes:
      azure: [Standard_ND128isr_NDR_GB200_v6]
      gcp: [a4x-highgpu-*]
  B300:
    resource: nvidia.com/gpu
    memory: 288GB
    rayType: B300
    labels:
      nvidia: [NVIDIA-B300-SXM6-AC, NVIDIA-B300-SXM6-PC]
      karpenter: [b300]
    instanceTypes:
      aws: [p6-b300.48xlarge]
  GB300:
    resource: nvidia.com/gpu
    memory: 288GB
    rayType: GB300
    byNameOnly: true  # Its machines have Arm processors.
    labels:
      nvidia: [NVIDIA-GB300]
      gke: [nvidia-gb300]
    tolerations:
      gke: [{key: kubernetes.io/arch, operator: Equal, value: arm64, effect: NoSchedule}]
    instanceTypes:
      azure: [Standard_ND128isr_GB300_v6]
      gcp: [a4x-maxgpu-*]
  GB10:
    resource: nvidia.com/gpu

  MI100:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI100
    labels:
      eks: [amd-mi100]
  MI210:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI210
    labels:
      eks: [amd-mi210]
  MI250:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI250X-MI250
    labels:
      eks: [amd-mi250]
  MI250X:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI250X
    labels:
      eks: [amd-mi250x]
  MI300A:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI300A
    labels:
      eks: [amd-mi300a]
  MI300X:
    resource: amd.com/gpu
    memory: 192GB
    rayType: AMD-Instinct-MI300X-OAM
    labels:
      nvidia: {amd.com/gpu.product-name: [AMD_Instinct_MI300X_OAM]}
      eks: [amd-mi300x]
    instanceTypes:
      azure: [Standard_ND96isr_MI300X_v5, Standard_ND96is_MI300X_v5]
  MI325X:
    resource: amd.com/gpu
    memory: 256GB
    rayType: AMD-Instinct-MI325X-OAM
    labels:
      eks: [amd-mi325x]
  MI350X:
    resource: amd.com/gpu
    rayType: AMD-Instinct-MI350X-OAM
    labels:
      eks: [amd-mi350x]
  MI355X:
    resource: amd.com/gpu
    memory: 288GB
    rayType: AMD-Instinct-MI355X-OAM
    labels:
      eks: [amd-mi355x]

  v5e:
    resource: google.com/tpu
    memory: 16GB
    rayType: TPU-V5LITEPOD
    aliases: [TPU-v5e, v5litepod]
    topologies: [1x1, 2x2, 2x4, 4x4, 4x8, 8x8, 8x16, 16x16]
    labels:
      nvidia: {cloud.google.com/gke-tpu-accelerator: [tpu-v5-lite-podslice]}
      gke: {cloud.google.com/gke-tpu-accelerator: [tpu-v5-lite-podslice]}
  v4:
    resource: google.com/tpu
    memory: 32GB
    rayType: TPU-V4
    aliases: [TPU-v4]
    topologies: [2x2x1, 2x2x2, 2x2x4, 2x4x4]
    labels:
      nvidia: {cloud.google.com/gke-tpu-accelerator: [tpu-v4-podslice]}
      gke: {cloud.google.com/gke-tpu-accelerator: [tpu-v4-podslice]}
  v6e:
    resource: google.com/tpu
    memory: 32GB
    rayType: TPU-V6E
    aliases: [TPU-v6e]
    topologies: [1x1, 2x2, 2x4, 4x4, 4x8, 8x8, 8x16, 16x16]
    labels:
      nvidia: {cloud.google.com/gke-tpu-accelerator: [tpu-v6e-slice]}
      gke: {cloud.google.com/gke-tpu-accelerator: [tpu-v6e-slice]}
  v5p:
    resource: google.com/tpu
    memory: 95GB
    rayType: TPU-V5P
    aliases: [TPU-v5p]
    topologies: [2x2x1, 2x2x2, 2x2x4, 2x4x4]
    labels:
      nvidia: {cloud.google.com/gke-tpu-accelerator: [tpu-v5p-slice]}
      gke: {cloud.google.com/gke-tpu-accelerator: [tpu-v5p-slice]}
  tpu7x:
    resource: google.com/tpu
    memory: 192GB
    rayType: TPU-V7X
    aliases: [v7x, TPU-v7x, Ironwood]
    topologies: [2x2x1, 2x2x2, 2x2x4, 2x4x4]
    labels:
      nvidia: {cloud.google.com/gke-tpu-accelerator: [tpu7x]}
      gke: {cloud.google.com/gke-tpu-accelerator: [tpu7x]}

  Inf1:
    resource: aws.amazon.com/neuron
    neuronCores: 4
    rayType: aws-neuron-core
    aliases: [Inferentia]
    labels:
      eks: [aws-neuron-inf1]
      karpenter: {karpenter.k8s.aws/instance-accelerator-name: [inferentia]}
    instanceTypes:
      aws: [inf1.xlarge, inf1.2xlarge, inf1.6xlarge, inf1.24xlarge]
  Inf2:
    resource: aws.amazon.com/neuron
    neuronCores: 2
    rayType: aws-neuron-core
    labels:
      eks: [aws-neuron-inf2]
      karpenter: {karpenter.k8s.aws/instance-accelerator-name: [inferentia2]}
    instanceTypes:
      aws: [inf2.xlarge, inf2.8xlarge, inf2.24xlarge, inf2.48xlarge]
  Trn1:
    resource: aws.amazon.com/neuron
    neuronCores: 2
    memory: 32GB
    rayType: aws-neuron-core
    labels:
      eks: [aws-neuron-trn1]
      karpenter: {karpenter.k8s.aws/instance-accelerator-name: [trainium]}
    instanceTypes:
      aws: [trn1.2xlarge, trn1.32xlarge]
  Trn1n:
    resource: aws.amazon.com/neuron
    neuronCores: 2
    memory: 32GB
    rayType: aws-neuron-core
    labels:
      eks: [aws-neuron-trn1n]
    instanceTypes:
      aws: [trn1n.32xlarge]
  Trn2:
    resource: aws.amazon.com/neuron
    neuronCores: 4  # Logical cores, each of two physical ones, as the runtime has them by default.
    memory: 96GB
    rayType: aws-neuron-core
    labels:
      eks: [aws-neuron-trn2]
      karpenter: {karpenter.k8s.aws/instance-accelerator-name: [trainium2]}
    instanceTypes:
      aws: [trn2.48xlarge]
  Trn2u:
    resource: aws.amazon.com/neuron
    neuronCores: 4
    memory: 96GB
    rayType: aws-neuron-core
    labels:
      eks: [aws-neuron-trn2u]

  Gaudi1:
    resource: habana.ai/gaudi
    aliases: [Gaudi]
    labels:
      eks: [habana-gaudi-dl1]
  Gaudi2:
    resource: habana.ai/gaudi
    memory: 96GB
  Gaudi3:
    resource: habana.ai/gaudi
