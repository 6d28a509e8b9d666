from ._monitor import Monitor as Monitor
