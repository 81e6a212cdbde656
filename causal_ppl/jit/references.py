"""Passing a NamedTuple of arrays between compiled functions as one pointer.

Numba passes a tuple as all of its words, some hundreds for a sampler's state. Written that way, the kernels take
several times as long to compile. This is an extension by Numba's documented low-level interface.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import infer_getattr, lower_builtin, lower_getattr_generic, models, register_model, type_callable

Fields = TypeVar("Fields", bound=tuple[Any, ...])


def by_reference(fields: Fields) -> Fields:
    """The same tuple, for reading by name. It lasts until this line runs again, and must not be returned."""
    return fields


class _Reference(types.Type):
    def __init__(self, fields: types.NamedTuple) -> None:
        super().__init__(f"Reference({fields})")
        self.fields = fields
        self.instance_class = fields.instance_class


@register_model(_Reference)
class _Pointer(models.PrimitiveModel):
    def __init__(self, manager: Any, reference: _Reference) -> None:
        super().__init__(manager, reference, manager.lookup(reference.fields).get_value_type().as_pointer())


@type_callable(by_reference)
def _reference_type(_: Any) -> Any:
    return lambda fields: _Reference(fields)


@lower_builtin(by_reference, types.NamedTuple)
def _on_stack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return cgutils.alloca_once_value(builder, args[0])


@infer_getattr
class _FieldType(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, reference: _Reference, name: str) -> types.Type:  # type: ignore[override]
        field = reference.fields.types[reference.fields.fields.index(name)]
        return _Reference(field) if isinstance(field, types.NamedTuple) else field


@lower_getattr_generic(_Reference)
def _field(context: Any, builder: Any, reference: _Reference, pointer: Any, name: str) -> Any:
    index = reference.fields.fields.index(name)
    address = cgutils.gep_inbounds(builder, pointer, 0, index)
    return address if isinstance(reference.fields.types[index], types.NamedTuple) else builder.load(address)
