"""Builds and reads the descriptors of cuDNN's backend API."""

import ctypes
from collections.abc import Mapping, Sequence
from typing import Any

from bench.gpu.backend_api import PROTOTYPES, Attribute, DescriptorType
from bench.gpu.cudnn import Cudnn
from bench.gpu.failure import CaseError
from bench.gpu.loop import Call
from bench.gpu.resource import Resource
from bench.model.summary import Status

Descriptor = int  # a cudnnBackendDescriptor_t
Settings = Mapping[Attribute, float | Sequence[float]]


class Backend(Resource):
    """A maker of descriptors. All of them live until it is closed, as they refer to each other.

    Whatever cuDNN refuses or lacks raises a `CaseError`. One engine can miss a library that the
    others do without, so no status here means that the whole install is broken.
    """

    def __init__(self, cudnn: Cudnn) -> None:
        if missing := [name for name in PROTOTYPES if not cudnn.has(name)]:
            reason = f"cuDNN {cudnn.version} has no {missing[0]}; use api: legacy"
            raise CaseError(Status.UNSUPPORTED, reason)
        with self._acquiring():
            self._cudnn = cudnn

    def build(self, kind: DescriptorType, settings: Settings) -> Descriptor:
        """Creates a descriptor, sets its attributes and finalises it."""
        descriptor = self._create(kind)
        for attribute, value in settings.items():
            values = value if isinstance(value, Sequence) else [value]
            element_type = attribute.element_type
            array = (element_type.ctype * len(values))(*values)
            arguments = (descriptor, attribute, element_type, len(values), array)
            self._call(attribute.name, "cudnnBackendSetAttribute", *arguments)
        self._call(kind.name, "cudnnBackendFinalize", descriptor)
        return descriptor

    def count(self, descriptor: Descriptor, attribute: Attribute) -> int:
        """Returns the most elements that reading an attribute can give."""
        return self._get(descriptor, attribute, None)

    def read(self, descriptor: Descriptor, attribute: Attribute, most: int) -> Any:
        """Returns an attribute's elements, as a list or, if they are characters, as bytes."""
        array = (attribute.element_type.ctype * most)()
        return array[: self._get(descriptor, attribute, array)]

    def read_number(self, descriptor: Descriptor, attribute: Attribute) -> int:
        """Returns an attribute that holds one whole number."""
        array = (attribute.element_type.ctype * 1)()
        self._get(descriptor, attribute, array)
        return int(array[0])

    def read_descriptors(
        self, descriptor: Descriptor, attribute: Attribute, kind: DescriptorType, most: int
    ) -> list[Descriptor]:
        """Returns an attribute that holds descriptors. cuDNN fills in ones that already exist."""
        created = [self._create(kind) for _ in range(most)]
        if not created:
            return []
        return created[: self._get(descriptor, attribute, (ctypes.c_void_p * most)(*created))]

    def execute_call(self, label: str, handle: int, plan: Descriptor, pack: Descriptor) -> Call:
        """Prepares `cudnnBackendExecute` for the native loop."""
        arguments = (handle, plan, pack)
        address = self._cudnn.address_of("cudnnBackendExecute")
        return Call(label, address, arguments, self._cudnn.case_error)

    def forget_refusals(self) -> None:
        """Clears cuDNN's last error, which would otherwise be quoted for some later failure.

        A heuristic that succeeds leaves there its reason for an engine that it passed over.
        """
        self._cudnn.last_error()

    def _create(self, kind: DescriptorType) -> Descriptor:
        created = ctypes.c_void_p()
        self._call(kind.name, "cudnnBackendCreateDescriptor", kind, ctypes.byref(created))
        self._owned.callback(self._cudnn.status_of, "cudnnBackendDestroyDescriptor", created)
        return created.value or 0

    def _get(
        self, descriptor: Descriptor, attribute: Attribute, array: "ctypes.Array[Any] | None"
    ) -> int:
        count = ctypes.c_int64()
        room = 0 if array is None else len(array)
        arguments = (attribute, attribute.element_type, room, ctypes.byref(count), array)
        self._call(attribute.name, "cudnnBackendGetAttribute", descriptor, *arguments)
        return count.value

    def _call(self, subject: str, name: str, *arguments: object) -> None:
        if status := self._cudnn.status_of(name, *arguments):
            raise self._cudnn.case_error(status, f"{name} of {subject}")
