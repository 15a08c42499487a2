package system

label := "nvidia.com/gpu.product"

products := {
	"T4": ["Tesla-T4"],
	"L4": ["NVIDIA-L4"],
	"A100": ["NVIDIA-A100-SXM4-40GB", "NVIDIA-A100-PCIE-40GB"],
	"H100": ["NVIDIA-H100-80GB-HBM3", "NVIDIA-H100-PCIe"],
}
