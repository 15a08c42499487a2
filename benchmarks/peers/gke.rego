package system

label := "cloud.google.com/gke-accelerator"

products := {
	"T4": ["nvidia-tesla-t4"],
	"L4": ["nvidia-l4"],
	"A100": ["nvidia-tesla-a100"],
	"H100": ["nvidia-h100-80gb", "nvidia-h100-mega-80gb"],
}
