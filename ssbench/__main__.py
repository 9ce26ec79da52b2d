import atexit
import gc


def main() -> None:
    # Sweeping torch's million objects, as they load and again at exit, is a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from ssbench.cli import app

    app(prog_name="ssbench")


if __name__ == "__main__":
    main()
