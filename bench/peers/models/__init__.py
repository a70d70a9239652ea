"""The peers on published models."""

import os
import warnings

os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
warnings.filterwarnings("ignore")
