"""Lets threadpoolctl see and limit the library's threads."""

from contextlib import suppress

from ._binding import DEFAULT, VERSION, check, library
from ._call import default_thread_count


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
            return default_thread_count()

        def set_num_threads(self, num_threads: int) -> None:
            # threadpoolctl ends a limit by setting the count that it saw. If that was the default, it must stay so.
            check(library.nmst_threads_set(DEFAULT))
            with suppress(ValueError):
                if num_threads == default_thread_count():
                    return
            check(library.nmst_threads_set(num_threads))

        def get_version(self) -> str:
            return VERSION

    threadpoolctl.register(Controller)
