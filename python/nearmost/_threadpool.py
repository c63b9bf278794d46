"""Lets threadpoolctl see and limit the library's threads."""

import ctypes

from ._binding import check, library


def register() -> None:
    try:
        import threadpoolctl
    except ImportError:
        return
    if not hasattr(threadpoolctl, "register"):
        return

    class Controller(threadpoolctl.LibController):
        user_api = internal_api = "nearmost"
        filename_prefixes = ("libnearmost",)
        check_symbols = ("nmst_threads_get",)

        def get_num_threads(self) -> int:
            threads = ctypes.c_int64()
            check(library.nmst_threads_get(threads))
            return threads.value

        def set_num_threads(self, num_threads: int) -> None:
            check(library.nmst_threads_set(num_threads))

        def get_version(self) -> str:
            return str(library.nmst_version().decode())

    threadpoolctl.register(Controller)
