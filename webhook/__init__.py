"""raypolicy: a Kubernetes mutating admission webhook for Ray."""

import sys

from webhook._moved import Finder

__version__ = "0.1.0"

sys.meta_path.insert(0, Finder())
