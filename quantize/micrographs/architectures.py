"""The values of `--arch`. Apart from the networks, so that `--help` needs no torch."""

from typing import NamedTuple


class Architecture(NamedTuple):
    """A model of timm's. An attentive one takes pictures of one size only."""

    timm_name: str
    attentive: bool = False


COMPACT = "compact"
STOCK = {
    "resnet18": Architecture("resnet18.a1_in1k"),
    "resnet50": Architecture("resnet50.a1_in1k"),
    "inception-v3": Architecture("inception_v3.tv_in1k"),
    "xception": Architecture("legacy_xception.tf_in1k"),
    # timm keeps only the large NASNet. MnasNet is the mobile one's successor.
    "nasnet-mobile": Architecture("mnasnet_100.rmsp_in1k"),
    "mobilenetv3-small": Architecture("mobilenetv3_small_100.lamb_in1k"),
    "maxvit": Architecture("maxvit_nano_rw_256.sw_in1k", attentive=True),
    "coatnet": Architecture("coatnet_nano_rw_224.sw_in1k", attentive=True),
}


def is_attentive(arch: str | None) -> bool:
    return arch in STOCK and STOCK[arch].attentive
