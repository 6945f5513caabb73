"""Lets a config inherit from a shipped one, as ``_base_ = "mmcil::mib/folder.py"``.

``Config._get_cfg_path`` resolves ``package::`` only for a fixed list of OpenMMLab's packages.
"""

from mmengine import Config

from mmcil.install import shipped

PREFIX = "mmcil::"


def allow_shipped_bases() -> None:
    """Resolve ``mmcil::NAME`` in the shipped configs, and ``mmcil::projects/`` in projects."""
    stock = Config._get_cfg_path

    def find(name: str, including_file: str) -> tuple[str, str | None]:
        if not name.startswith(PREFIX):
            return stock(name, including_file)
        name = name.removeprefix(PREFIX)
        configs = shipped("configs")
        return str((configs.parent if name.startswith("projects/") else configs) / name), None

    Config._get_cfg_path = staticmethod(find)
