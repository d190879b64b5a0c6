"""`functools.cached_property`, without the import of `functools`, which takes longer than all of tokmill's."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property:
        def __init__(self, compute):
            self.func = compute
            self.__doc__ = compute.__doc__

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            return instance.__dict__.setdefault(self.func.__name__, self.func(instance))
